// The answer: which model won, how good it is on new data, and what to beware of.
// The verdicts and captions come with the result, so the terminal shows the same.

import { isMember } from "../core/api.js";
import { h } from "../core/dom.js";
import * as format from "../core/format.js";
import { extent, padded } from "../core/numbers.js";
import { interval } from "../parts/bars.js";
import { blank, card, facts, statTile, hint, isOpen, notice } from "../parts/basics.js";
import { message } from "../parts/message.js";
import { front } from "./front.js";
import { modelAddress, trialLink } from "./links.js";
import { hasTable } from "./plan.js";

const ESTIMATE_LABELS = {
  confirmed: "Expected on a rerun",
  smoothed: "Expected on a rerun",
  nested: "Expected on new data",
};

export function answer(page) {
  const { study, result, pick } = page;
  if (!result) return card({ title: "Loading…", wide: true });
  if (result.front?.length) return [front(page), valueChecks(page)];
  if (!study.plan) return [pick ? bestTrial(page) : noAnswer(study), valueChecks(page)];
  const model = pick ? [chosenModel(page), ensemble(page), simplest(page)] : [noAnswer(study)];
  return [findings(page), ...model, checks(page)];
}

function noAnswer(study) {
  const isLimited = Object.keys(study.spec.constraints).length > 0;
  const [future, past] = isLimited
    ? ["is complete and meets the constraints", "was completed within the constraints"]
    : ["is complete", "was completed"];
  const code = `study = tenfold.Client(url).get_study("${study.name}")\nstudy.optimize(objective)`;
  return card(
    { title: isOpen(study) ? "No answer yet" : "No answer", wide: true },
    blank(isOpen(study) ? `It appears here once a trial ${future}.` : `No trial ${past}.`),
    isOpen(study) &&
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

function furtherMetrics(pick, caption) {
  const scores = Object.entries(format.metricTexts(pick.metrics));
  return scores.length > 0 && [hint(caption), facts(scores, "settings")];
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
  const feasible = Object.keys(study.spec.constraints).length ? " feasible" : "";
  const goal = `${study.direction === "maximize" ? "Highest" : "Lowest"}${feasible} value`;
  const { estimate } = page.result;
  const leaders = page.final.ranked().slice(0, 2);
  const scoreText = format.scoreFormat([
    ...leaders.map((t) => t.value),
    estimate?.low,
    estimate?.high,
  ]);
  const complete = `of ${format.whole(study.counts.complete)} complete`;
  const own = statTile(
    [estimate && h("span", { class: "key rival" }), goal],
    scoreText(pick.value),
    study.spec.folds ? `${complete}, as the mean of ${study.spec.folds} folds` : complete,
  );
  const further = furtherMetrics(pick, "Its other metrics, not corrected for the choice:");
  return hero(
    isOpen(study) ? "Best trial so far" : "Best trial",
    [
      h("p", { class: "winner" }, trialLink(page, pick.trial, 0, `Trial ${pick.trial}`)),
      settings(Object.entries(pick.params)),
    ],
    estimate
      ? [
          estimateBeside(own, ESTIMATE_LABELS[estimate.method], estimate, pick, scoreText),
          estimate.notes.map((note) => hint(message(note))),
          further,
        ]
      : [own, optimism(page), further],
  );
}

/** What to say of a best value that has no estimate beside it. */
function optimism({ study, result }) {
  if (result.luck) return notice("warn", message(result.luck.message));
  const isComing = isOpen(study) && (study.spec.confirm || study.spec.outer_folds);
  return [
    study.counts.complete > 1 &&
      hint("If the objective is noisy, the best of several values is optimistic."),
    isComing && hint("The estimate needs fresh runs after the search."),
  ];
}

function valueChecks({ result }) {
  const messages = [...(result.edges ?? []).map((edge) => edge.message), ...(result.notes ?? [])];
  const remarks = messages.map((text) => ({ message: text, fine: false }));
  return remarks.length > 0 && card({ title: "Checks", wide: true }, checkList(remarks));
}

/** The estimate and its interval, with the tile of the chosen trial's `own` score. */
function estimateBeside(own, label, estimate, pick, scoreText) {
  const bounds = `95% interval: ${scoreText(estimate.low)} to ${scoreText(estimate.high)}`;
  const keyed = [h("span", { class: "key point" }), label];
  const domain = padded(extent([estimate.low, estimate.high, pick.value]), 0.08);
  return [
    h("div", { class: "tiles" }, statTile(keyed, scoreText(estimate.value), bounds), own),
    interval(estimate, domain, { rival: pick.value }),
  ];
}

function chosenModel(page) {
  const { study, result, pick } = page;
  const { heading, reason } = result.summary;
  const hasModel = result.estimate && (study.state === "complete" || study.state === "cancelled");
  const positive = result.positive === null ? "" : ` = ${format.valueText(result.positive)}`;
  const predicts = result.task ? `; predicts ${result.target}${positive}` : "";
  const href = modelAddress(page.path);
  const single = () => [
    h("p", { class: "winner" }, pick.params.model),
    hint(trialLink(page, pick.trial, 0, `Trial ${pick.trial}`), `, ${reason}${predicts}.`),
    settings(format.settingsOf(pick.params)),
  ];
  const share = ({ trial, params, weight }) => [
    [params.model, " (", trialLink(page, trial, 0, `trial ${trial}`), ")"],
    `${Math.round(100 * weight)}%`,
  ];
  const mixed = () => [
    h("p", { class: "winner" }, "ensemble"),
    hint(`${format.capitalized(reason)}${predicts}.`),
    facts(result.members.map(share), "settings"),
  ];
  return hero(
    heading,
    [
      result.ensemble ? mixed() : single(),
      hasModel &&
        isMember &&
        hasTable(study) &&
        h("a", { class: "button primary", href, download: true }, "Download the model"),
    ],
    scores(page),
  );
}

function scores({ result, pick }) {
  const { estimate, metric, summary } = result;
  const scoreText = format.scoreFormat([estimate?.low, estimate?.high]);
  const own = statTile(
    [h("span", { class: "key rival" }), "Cross-validation score"],
    scoreText(pick.value),
    format.capitalized(summary.cv_score),
  );
  const whose = result.ensemble ? " of the best single model" : "";
  const caption = `Further cross-validation scores${whose}, not corrected for the choice:`;
  const others = furtherMetrics(pick, caption);
  const label = `Expected ${metric} ${summary.estimate_scope}`;
  const basis = format.capitalized(summary.estimate_basis);
  if (!estimate) {
    return [h("div", { class: "tiles" }, statTile(label, format.NONE, basis), own), others];
  }
  return [
    estimateBeside(own, label, estimate, pick, scoreText),
    hint(`${basis}.`),
    summary.estimate_notes.map((note) => notice("warn", message(note))),
    others,
  ];
}

function ensemble({ result }) {
  const title = "What the ensemble gains and costs";
  if (!result.ensemble) return null;
  return card({ title, wide: true }, h("p", null, message(result.ensemble.message)));
}

function simplest(page) {
  const { best, simplest, chosen, summary } = page.result;
  const title = "The simplest model that is as good";
  if (simplest.trial === best.trial) return card({ title }, h("p", null, summary.alternative));
  const other = chosen === "simplest" ? best : simplest;
  return card(
    { title: other === best ? "The best score" : title },
    h(
      "p",
      null,
      h("strong", null, other.params.model),
      " (",
      trialLink(page, other.trial, 0, `trial ${other.trial}`),
      `) scores ${format.score(other.value)}. ${summary.alternative}`,
    ),
    settings(format.settingsOf(other.params)),
  );
}

function findings({ result }) {
  const remarks = result.findings.map((finding) => ({ ...finding, fine: false }));
  return remarks.length > 0 && card({ title: "Check the data", wide: true }, checkList(remarks));
}

function checks({ study, result, pick }) {
  const remarks = [...(result.summary?.remarks ?? [])];
  if (!result.findings.length && hasTable(study)) {
    remarks.unshift({ message: "The checks of the data found no sign of a leak.", fine: true });
  }
  remarks.sort((a, b) => a.fine - b.fine);
  return remarks.length > 0 && card({ title: "Checks", wide: !pick }, checkList(remarks));
}

function checkList(remarks) {
  const item = ({ fine, message: text }) =>
    h(
      "li",
      { class: fine ? "fine" : "warn" },
      h("span", { class: "mark", role: "img", "aria-label": fine ? "Fine" : "Warning" }),
      h("span", null, message(text)),
    );
  return h("ul", { class: "checks" }, remarks.map(item));
}
