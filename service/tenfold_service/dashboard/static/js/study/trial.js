// One trial, on its own page or in an offline report's dialog.

import { stateOf } from "../charts/points.js";
import { trialCurves } from "../charts/trial-curves.js";
import { h } from "../core/dom.js";
import * as format from "../core/format.js";
import { extent, padded } from "../core/numbers.js";
import { interval } from "../parts/bars.js";
import { badge, card, facts, statTile, hint } from "../parts/basics.js";
import { table } from "../parts/table.js";
import { searchName } from "./plan.js";
import { logCard, runsCard } from "./runs.js";

const MAX_FOLDS = 100;

export function trialCards(study, trial) {
  const listing = (title, values, text) => {
    const pairs = Object.entries(values).map(([name, value]) => [name, text(value)]);
    return pairs.length > 0 && card({ title }, facts(pairs));
  };
  return h(
    "div",
    { class: "grid" },
    trial.error &&
      card(
        { title: trial.voided ? "Why it was voided" : "Why it failed", wide: true },
        h("pre", null, trial.error),
      ),
    outcome(study, trial),
    listing("Parameters", trial.params, format.exactText),
    trial.runs.length > 0 && runsCard(study, trial),
    trialCurves(study, trial),
    study.plan && trial.fold_scores.length > 0 && foldScores(study, trial),
    listing("Other metrics", format.metricTexts(trial.metrics), format.exactText),
    listing("Attributes", trial.attributes, format.exactText),
    trial.logs.length > 0 && logCard(study, trial),
  );
}

function outcome(study, trial) {
  const final = trial.value ?? trial.voided?.value ?? null;
  const isPartial = final === null && trial.partial_value !== null;
  const note = isPartial && `${format.reached(trial)}, the last that it reached`;
  const value = final ?? trial.partial_value;
  const took = format.secondsBetween(trial.started_at, trial.finished_at);
  const further = Object.entries(trial.values ?? {}).filter(([name]) => name !== study.metric);
  return card(
    { title: "Outcome", tools: badge(stateOf(trial)) },
    value !== null && statTile(format.valueName(study), format.score(value), note),
    trial.state !== "failed" && trial.reason && hint(trial.reason),
    facts([
      ...further.map(([name, each]) => [name, format.score(each)]),
      ["Search", trial.search ? searchName(trial.search) : null],
      ["Worker", trial.worker],
      ["Attempt", String(trial.attempt)],
      ["Started", format.dateTime(trial.started_at)],
      ["Took", format.duration(took)],
    ]),
  );
}

function foldScores(study, trial) {
  const rows = trial.fold_scores.slice(0, MAX_FOLDS).map((value, fold) => ({ value, fold }));
  const domain = padded(extent(trial.fold_scores), 0.06);
  const rule = trial.value ?? trial.partial_value;
  const scoreText = format.scoreFormat(trial.fold_scores);
  const columns = [
    { title: "Fold", cell: (row) => row.fold },
    { title: study.metric, kind: "number", cell: (row) => scoreText(row.value) },
    { title: "Against the mean", kind: "picture", cell: (row) => interval(row, domain, { rule }) },
  ];
  const about = trial.fold_scores.length > MAX_FOLDS && `The first ${MAX_FOLDS} folds.`;
  return card({ title: "Fold scores", about }, table({ label: "Fold scores", columns, rows }));
}
