// The answer: which model won, how good it is on new data, and what to beware of.

import { isMember } from "../core/api.js";
import { h } from "../core/dom.js";
import * as format from "../core/format.js";
import { extent, padded } from "../core/numbers.js";
import { interval } from "../parts/bars.js";
import { blank, card, facts, figureTile, hint } from "../parts/basics.js";
import { modelAddress, trialLink } from "./links.js";

const METHODS = {
  nested: "From nested cross-validation: the whole search, scored on rows that it never saw.",
  bootstrap: "From a bootstrap of the out-of-fold predictions, which allows for the choice.",
};

export function answer(page) {
  const { study, result, pick } = page;
  if (!result) return card({ title: "Loading…", wide: true });
  if (!study.plan) return pick ? bestTrial(page) : noAnswer(study);
  return [pick ? chosenModel(page) : noAnswer(study), pick && simplest(page), checks(page)];
}

function noAnswer(study) {
  const isOpen = study.state === "running" || study.state === "paused";
  const code = `study = tenfold.Client(url).get_study("${study.name}")\nstudy.optimize(objective)`;
  return card(
    { title: isOpen ? "No answer yet" : "No answer", wide: true },
    blank(isOpen ? "It appears here once a trial is complete." : "No trial was completed."),
    isOpen &&
      !study.plan && [hint("Your own code runs this study's trials:"), h("pre", null, code)],
  );
}

function settings(pairs) {
  if (!pairs.length) return hint("It has no parameters to tune.");
  return facts(
    pairs.map(([name, value]) => [name, format.valueText(value)]),
    "settings",
  );
}

function otherMetrics(pick) {
  return Object.entries(pick.metrics ?? {}).map(([name, mean]) => [name, format.score(mean)]);
}

function hero(label, left, right) {
  return h(
    "article",
    { class: "card wide hero", key: "hero" },
    h("div", null, h("h3", { class: "label" }, label), left),
    h("div", null, right),
  );
}

function bestTrial(page) {
  const { study, pick } = page;
  const goal = study.direction === "maximize" ? "Highest value" : "Lowest value";
  return hero(
    study.state === "running" ? "Best trial so far" : "Best trial",
    [
      h("p", { class: "winner" }, trialLink(page, pick.trial, 0, `Trial ${pick.trial}`)),
      settings(Object.entries(pick.params)),
    ],
    [
      figureTile(
        goal,
        format.score(pick.value),
        `of ${format.whole(study.counts.complete)} complete`,
      ),
      facts(otherMetrics(pick), "settings"),
      hint("Having been picked for it, this value is optimistic. Confirm it on fresh data."),
    ],
  );
}

function chosenModel(page) {
  const { study, result, pick } = page;
  const isFinal = study.state === "complete";
  const why =
    result.chosen === "simplest" ? "the simplest that is as good as the best" : "the best";
  const predicts = `predicts ${result.target}`;
  const positive = result.task === "binary" ? ` = ${format.valueText(result.positive)}` : "";
  const href = modelAddress(page.path);
  return hero(
    isFinal ? "Chosen model" : "Leading so far",
    [
      h("p", { class: "winner" }, pick.params.model),
      hint(
        trialLink(page, pick.trial, 0, `Trial ${pick.trial}`),
        `, ${why}; ${predicts}${positive}.`,
      ),
      settings(format.settingsOf(pick.params)),
      isFinal &&
        isMember &&
        !study.plan.search_cv &&
        h("a", { class: "button primary", href, download: true }, "Download the model"),
    ],
    scores(page),
  );
}

function scores({ study, result, pick }) {
  const { estimate, metric } = result;
  const own = figureTile(
    [h("span", { class: "key rival" }), "Cross-validation score"],
    format.score(pick.value),
    "Optimistic: it was picked for this",
  );
  const others = facts(otherMetrics(pick), "settings");
  const label = [h("span", { class: "key point" }), `Expected ${metric} on new data`];
  if (!estimate) {
    const isOpen = study.state === "running" || study.state === "paused";
    const note = isOpen ? "Comes when the search ends" : "The study ended before it was made";
    return [h("div", { class: "tiles" }, figureTile(label, format.NONE, note), own), others];
  }
  const bounds = `95% interval: ${format.score(estimate.low)} to ${format.score(estimate.high)}`;
  const domain = padded(extent([estimate.low, estimate.high, pick.value]), 0.08);
  return [
    h("div", { class: "tiles" }, figureTile(label, format.score(estimate.value), bounds), own),
    interval(estimate, domain, { rival: pick.value }),
    hint([METHODS[estimate.method], ...estimate.notes].join(" ")),
    others,
  ];
}

function simplest(page) {
  const { best, simplest, chosen, metric } = page.result;
  const other = chosen === "simplest" ? best : simplest;
  const title = other === best ? "The best score" : "The simplest model that is as good";
  if (!simplest || simplest.trial === best.trial) {
    const message = "The best candidate is also the simplest of those that cannot be told from it.";
    return card({ title: "The simplest model that is as good" }, h("p", null, message));
  }
  const gap = format.score(Math.abs(best.value - simplest.value), best.value);
  return card(
    { title },
    h(
      "p",
      null,
      h("strong", null, other.params.model),
      " (",
      trialLink(page, other.trial, 0, `trial ${other.trial}`),
      `) scores ${format.score(other.value)}. The two differ by ${gap} in ${metric}, `,
      "which is within the noise of the folds.",
    ),
    settings(format.settingsOf(other.params)),
  );
}

function checks({ study, result, pick }) {
  const { findings, baseline, diagnosis, agreement, edges } = result;
  const items = [
    ...findings.map((finding) => [false, finding.message]),
    // The data of a SearchCV is not checked.
    !findings.length &&
      !study.plan.search_cv && [true, "The checks of the data found nothing suspect."],
    baseline && [baseline.beaten, baseline.message],
    diagnosis && [diagnosis.verdict === "balanced", diagnosis.message],
    agreement && [agreement.same_family * 2 > agreement.folds, agreement.message],
    ...edges.map((edge) => [false, edge.message]),
  ].filter(Boolean);
  const item = ([isFine, message]) =>
    h(
      "li",
      { class: isFine ? "fine" : "warn" },
      h("span", { class: "mark", role: "img", "aria-label": isFine ? "Fine" : "Warning" }),
      h("span", null, message),
    );
  if (!items.length) return null;
  items.sort(([a], [b]) => a - b);
  return card({ title: "Checks", wide: !pick }, h("ul", { class: "checks" }, items.map(item)));
}
