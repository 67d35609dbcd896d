// Candidates × folds: whether the leaders lead everywhere, or on one lucky fold.

import { paramsText, score, valueName } from "../core/format.js";
import { extent, quantile, range } from "../core/numbers.js";
import { card, viewChoice, viewPicker } from "../parts/basics.js";
import { chart } from "../plot/chart.js";
import { labelled } from "../plot/dimension.js";
import { heat, lines } from "../plot/style.js";
import { countAxis, lastValue } from "./points.js";
import { colorRange } from "./surface.js";

const MAX_CANDIDATES = 20;
const MAX_FOLDS = 200;
const COLORINGS = [
  ["lead", "Lead on the fold"],
  ["score", "Score"],
];

export function foldScores(page) {
  const { trials, maximizes } = page.final;
  const sign = maximizes ? 1 : -1;
  const rows = trials
    .filter((trial) => trial.fold_scores.length && trial.state !== "failed")
    .sort((a, b) => b.step - a.step || sign * (lastValue(b) - lastValue(a)))
    .slice(0, MAX_CANDIDATES);
  if (!rows.length) return null;
  const folds = extent(rows.map((trial) => trial.fold_scores.length))[1];
  const about =
    `The ${rows.length} that got furthest, the best on top. Brighter is better` +
    (rows.some((t) => t.fold_scores.length < folds) ? "; a gap is a fold that was not run" : "") +
    (folds > MAX_FOLDS ? `. These are the first ${MAX_FOLDS} folds.` : ".");
  const coloring = viewChoice("colour", COLORINGS);
  const tools = viewPicker("Colour", "colour", COLORINGS);
  return card(
    { title: "Candidates × folds", about, tools },
    chart({
      key: "fold-scores",
      label: "The leading candidates' scores on each fold",
      height: 380,
      inputs: [trials, coloring],
      figure: () => figure(rows, Math.min(folds, MAX_FOLDS), page, coloring),
      onpick: (number) => page.visitTrial(number, 0),
    }),
  );
}

function figure(rows, folds, { study, final: { maximizes } }, coloring) {
  const metric = valueName(study);
  const each = (of) => rows.map((trial) => range(folds).map((fold) => of(trial, fold)));
  // Folds differ far more than candidates do, which would drown what tells candidates apart.
  // The median is of the same candidates on every fold: those that got furthest.
  const furthest = rows.filter((trial) => trial.fold_scores.length >= folds);
  const median = (fold) =>
    quantile(
      furthest.map((trial) => trial.fold_scores[fold]),
      0.5,
    );
  const bases = range(folds).map((fold) => (coloring === "lead" ? median(fold) : 0));
  const z = each((t, fold) =>
    fold < t.fold_scores.length ? t.fold_scores[fold] - bases[fold] : null,
  );
  const name = (trial) => `#${trial.number}${study.plan ? ` ${trial.params.model}` : ""}`;
  const trace = {
    type: "heatmap",
    z,
    customdata: each((trial) => trial.number),
    hovertext: each((t, fold) =>
      lines([
        `${name(t)}, fold ${fold}: ${score(t.fold_scores[fold])}`,
        paramsText(study, t.params),
      ]),
    ),
    hoverinfo: "text",
    hoverongaps: false,
    xgap: folds > 40 ? 0 : 2,
    ygap: 2,
    ...heat(maximizes, coloring === "lead" ? `${metric} − the fold's median` : metric),
    ...colorRange(
      z.flat().filter((value) => value !== null),
      maximizes,
    ),
  };
  const still = { showgrid: false, showline: false, fixedrange: true };
  const names = labelled(range(rows.length), rows.map(name));
  return {
    data: [trace],
    layout: {
      xaxis: { ...countAxis("fold", folds / 2), ...still },
      yaxis: { ...names, autorange: "reversed", ...still },
    },
  };
}
