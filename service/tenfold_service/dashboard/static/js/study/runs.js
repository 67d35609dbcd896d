// The runs of a trial of the user's own code: one for each fold, and the end of each one's output.

import { h } from "../core/dom.js";
import * as format from "../core/format.js";
import { extent, padded } from "../core/numbers.js";
import { interval } from "../parts/bars.js";
import { badge, card, viewChoice, viewPicker } from "../parts/basics.js";
import { table } from "../parts/table.js";

const TERMINAL_CODES = /\x1b\[[\d;?]*[A-Za-z]/g;
const OVERWRITTEN = /^[^\n]*\r(?=[^\r\n])/gm;

/** What to call a trial's run. The folds after the search's own are those of its winner. */
export function runName({ spec }, trial, fold) {
  const after = fold - (spec.folds ?? 1);
  if (fold === null) return "In the search";
  if (after < 0) return `Fold ${fold}`;
  return trial.search ? "On the outer fold" : `Confirming run ${after + 1}`;
}

export function runsCard(study, trial) {
  const rows = trial.runs.toSorted((a, b) => a.fold - b.fold);
  const rule = trial.value ?? trial.partial_value ?? undefined;
  const values = rows.flatMap((run) => run.value ?? []);
  const domain = padded(extent([...values, rule ?? values[0]]), 0.06);
  const scoreText = format.scoreFormat(values);
  const picture = (run) => run.value !== null && interval(run, domain, { rule });
  const took = (run) => format.secondsBetween(run.started_at, run.finished_at);
  const columns = [
    { title: "Run", cell: (run) => runName(study, trial, run.fold) },
    { title: "State", cell: (run) => badge(run.state) },
    { title: format.valueName(study), kind: "number", cell: (run) => scoreText(run.value) },
    { title: "Against the trial's", kind: "picture", cell: picture },
    { title: "Step", kind: "number", cell: (run) => run.step ?? format.NONE },
    { title: "Attempt", kind: "number", cell: (run) => run.attempt },
    { title: "Worker", kind: "name", cell: (run) => run.worker ?? format.NONE },
    { title: "Took", kind: "number", cell: (run) => format.duration(took(run)) },
    rows.some((run) => run.reason) && {
      title: "Why it stopped",
      kind: "prose broad",
      cell: (run) => run.reason && format.causeOf(run.reason),
    },
  ].filter(Boolean);
  const key = (run) => run.fold;
  return card({ title: "Runs", wide: true }, table({ label: "Runs", columns, rows, key }));
}

export function logCard(study, trial) {
  const failed = new Set(trial.runs.filter((r) => r.state === "failed").map((run) => run.fold));
  const logs = trial.logs.toSorted((a, b) => failed.has(b.fold) - failed.has(a.fold));
  const options = logs.map(({ fold }) => [fold ?? "", runName(study, trial, fold)]);
  const shown = logs.find(({ fold }) => (fold ?? "") === viewChoice("log", options));
  // A progress bar draws its line again and again, and only the last drawing is worth reading.
  const text = shown.text.replace(TERMINAL_CODES, "").replace(OVERWRITTEN, "");
  const tools = (logs.length > 1 || shown.fold !== null) && viewPicker("Run", "log", options);
  return card(
    { title: "Output", about: "The end of what the program printed.", tools, wide: true },
    h("div", { class: "log", role: "log", tabindex: 0 }, h("pre", null, text)),
  );
}
