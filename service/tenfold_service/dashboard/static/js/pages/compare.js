// Several studies side by side.

import { bestSoFar } from "../charts/history.js";
import { get, studyPath } from "../core/api.js";
import { h, mount } from "../core/dom.js";
import {
  NONE,
  pairsText,
  plural,
  scoreFormat,
  settingsText,
  valueName,
  whole,
} from "../core/format.js";
import { poll, pollInterval } from "../core/live.js";
import { extent, padded } from "../core/numbers.js";
import { view, wayBack } from "../core/view.js";
import { interval } from "../parts/bars.js";
import { badge, blank, card, hint, notice, trialCount } from "../parts/basics.js";
import { message } from "../parts/message.js";
import { table } from "../parts/table.js";
import { chart } from "../plot/chart.js";
import { escapedApart, series, titled } from "../plot/style.js";
import { TrialFeed } from "../study/feed.js";
import { splitterText } from "../study/plan.js";

const MAX_STUDIES = 12;
const DASHES = ["solid", "dash", "dot", "dashdot"];

const asked = view.all("study");
const entries = asked.slice(0, MAX_STUDIES).map((name) => ({ name }));

async function read(entry) {
  const study = await get(studyPath(entry.name)).catch((error) => {
    if (error.status !== 404) throw error;
  });
  entry.isMissing = !study?.state;
  if (entry.isMissing || entry.study?.revision === study.revision) return;
  const feed = entry.feed ?? new TrialFeed(study, 0);
  const [result] = await Promise.all([get(`${feed.path}/result`), feed.readTrials(study)]);
  const pick = result.chosen === "simplest" ? result.simplest : result.best;
  const { estimate, findings, members = [], front = [] } = result;
  Object.assign(entry, { study, feed, pick, estimate, findings, members, front });
}

function goalOf({ study }) {
  const goals = Object.entries(study.spec.objectives ?? { [valueName(study)]: study.direction });
  return goals.map(([name, direction]) => `${name} (${direction})`).join(", ");
}

function chosenText({ study, pick, members, front }) {
  if (!pick) return front.length ? `A front of ${plural(front.length, "trial")}` : NONE;
  if (members.length > 1) {
    const families = new Set(members.map((member) => member.params.model));
    return [h("strong", null, "ensemble"), " ", [...families].join(", ")];
  }
  if (!study.plan) return pairsText(Object.entries(pick.params));
  return [h("strong", null, pick.params.model), " ", settingsText(pick.params)];
}

/** How a study's rows are split and weighted; null if it has no folds. */
function splitText({ study: { plan, spec } }) {
  if (!plan) return spec.folds ? `${spec.folds} folds` : null;
  const { groups, time, weights } = plan;
  const roles = [groups && `groups: ${groups}`, time && `time: ${time}`];
  const parts = [splitterText(plan.cv), ...roles, weights && `weights: ${weights}`];
  return parts.filter(Boolean).join("; ");
}

/** The gravest reason why these studies' scores do not compare, if there is one. */
function mismatchNotice(group) {
  const plans = group.map(({ study }) => study.plan ?? {});
  const differ = (of) => new Set(plans.map((plan) => JSON.stringify(of(plan)))).size > 1;
  if (differ((plan) => [plan.table_file, plan.target, plan.task])) {
    return notice("warn", "These ran on different data, so their scores do not compare.");
  }
  if (differ((plan) => [plan.groups, plan.time, plan.weights])) {
    return notice(
      "warn",
      "Their splits differ in groups, time or weights, so their scores do not compare. Rows that " +
        "are shuffled tend to score higher than new groups or later rows, whatever the model.",
    );
  }
  if (differ((plan) => plan.positive)) {
    return notice("warn", "Their positive classes differ, on which most metrics depend.");
  }
  const differInFolds = differ((plan) => plan.folds_file) || new Set(group.map(splitText)).size > 1;
  return differInFolds && notice("", "Their splits differ, which alone makes scores differ.");
}

function nameCell(entry) {
  const link = h("a", { class: "strong", href: studyPath(entry.name) }, entry.name);
  return [link, splitText(entry) && hint(splitText(entry))];
}

function trialsCell({ study }) {
  return [whole(trialCount(study)), h("span", { class: "clipped hint" }, study.sampler)];
}

function answers(group) {
  const estimated = group.filter((entry) => entry.estimate);
  const ends = estimated.flatMap(({ estimate, pick }) => [estimate.low, estimate.high, pick.value]);
  const score = scoreFormat([...ends, ...group.map(({ pick }) => pick?.value)]);
  const picture = ({ estimate, pick }) =>
    estimate && interval(estimate, padded(extent(ends), 0.06), { rival: pick.value });
  const estimateText = ({ estimate: e }) =>
    e
      ? [
          score(e.value),
          h("span", { class: "clipped hint" }, `${score(e.low)} to ${score(e.high)}`),
        ]
      : NONE;
  const keyed = (kind, text) => [estimated.length > 0 && h("span", { class: `key ${kind}` }), text];
  const columns = [
    { title: "Study", kind: "name", cell: nameCell },
    { title: keyed("rival", "Own score"), kind: "number", cell: ({ pick }) => score(pick?.value) },
    estimated.length && {
      title: keyed("point", "Estimate"),
      kind: "number",
      cell: estimateText,
    },
    estimated.length && { title: "95% interval", kind: "picture small", cell: picture },
    { title: "State", cell: ({ study }) => badge(study.state) },
    { title: "Trials", kind: "number", cell: trialsCell },
    { title: "Chosen", kind: "name", cell: chosenText },
  ].filter(Boolean);
  return table({ label: goalOf(group[0]), columns, rows: group, key: (entry) => entry.name });
}

function bestSoFarChart(group) {
  const names = group.map((entry) => entry.name);
  const labels = escapedApart(names, 40);
  const line = ({ feed }, i) =>
    bestSoFar(feed, labels[i], { color: series(i).color, dash: DASHES[i % DASHES.length] });
  const layout = {
    xaxis: { title: titled("trial") },
    yaxis: { title: titled(`best ${valueName(group[0].study)} so far`) },
    showlegend: true,
  };
  return chart({
    key: "race",
    label: "Each study's best value so far, by trial",
    height: 340,
    inputs: [group.map((entry) => entry.study.revision).join()],
    figure: () => ({ data: group.map(line), layout }),
  });
}

function findingsNotice({ name, findings }) {
  const messages = (findings ?? []).map((finding) => finding.message).join(" ");
  return (
    messages !== "" && notice("warn", `The scores of ${name} are in doubt. `, message(messages))
  );
}

function comparison([goal, group]) {
  return card(
    { title: goal, wide: true },
    mismatchNotice(group),
    group.map(findingsNotice),
    answers(group),
    group.some((entry) => entry.pick) && bestSoFarChart(group),
  );
}

mount(() => {
  const groups = Map.groupBy(
    entries.filter((entry) => entry.study && !entry.isMissing),
    goalOf,
  );
  const missing = entries.filter((entry) => entry.isMissing);
  return [
    h(
      "header",
      { class: "heading" },
      h("p", { class: "hint" }, h("a", { href: wayBack("/") }, "← Studies")),
      h("h1", null, "Compare studies"),
      missing.map(({ name }) => notice("warn", `There is no study ${name}.`)),
      asked.length > MAX_STUDIES && notice("warn", `These are the first ${MAX_STUDIES}.`),
      groups.size > 1 && notice("", "Studies with different goals are shown apart."),
    ),
    !entries.length && blank("Tick some studies in the list to compare them."),
    h("div", { class: "grid", key: "groups" }, [...groups].map(comparison)),
  ];
});

poll(async () => {
  await Promise.all(entries.map(read));
  const pauses = entries
    .map(({ study, isMissing }) => !isMissing && pollInterval(study))
    .filter(Boolean);
  return pauses.length ? Math.min(...pauses) : null;
});
