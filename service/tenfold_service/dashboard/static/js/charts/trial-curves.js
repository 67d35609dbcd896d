// One trial's curves: a chart for its value and for each metric, with a line for each of its runs.

import { h } from "../core/dom.js";
import { score, valueName } from "../core/format.js";
import { shortenedApart } from "../core/labels.js";
import { extent } from "../core/numbers.js";
import { card } from "../parts/basics.js";
import { Pager } from "../parts/pager.js";
import { chart } from "../plot/chart.js";
import { lines, series, seriesTone, titled } from "../plot/style.js";
import { runName } from "../study/runs.js";
import { countAxis } from "./points.js";

const pages = new Pager("curves", 6);

export function trialCurves(study, trial) {
  // With folds, the points of the trial as a whole count folds, which the table of runs shows.
  const isDrawn = (point) => !study.spec.folds || point.fold !== null;
  const curves = [[valueName(study), trial.curve], ...Object.entries(trial.metric_curves)]
    .map(([name, points], at) => ({ name, at, points: points.filter(isDrawn) }))
    .filter(({ points }) => points.length > (study.plan ? 1 : 0)); // one is the score of its folds
  if (!curves.length) return null;
  const names = curves.map((curve) => curve.name);
  const titles = shortenedApart(names, 28);
  const plot = ({ name, at, points }) =>
    chart({
      key: JSON.stringify([name, at > 0]),
      label: `${name} by step`,
      height: 260,
      inputs: [trial.revision],
      figure: () => figure(study, trial, titles[names.indexOf(name)], points),
    });
  const folds = [...new Set(curves[0].points.map((point) => point.fold))];
  const key = (fold) => {
    const style = { background: `var(--${seriesTone(fold ?? 0)})` };
    return h("span", null, h("span", { class: "key", style }), runName(study, trial, fold));
  };
  const hasRetries = trial.curve.some((point) => point.attempt > 1);
  const about = hasRetries && "A faint line is an earlier attempt.";
  return card(
    { title: "Intermediate values", about, wide: curves.length > 1 },
    folds.length > 1 && h("p", { class: "legend" }, folds.map(key)),
    h("div", { class: "multiples" }, pages.slice(curves).map(plot)),
    pages.view(),
  );
}

function figure(study, trial, name, points) {
  const runs = Map.groupBy(points, (point) => point.fold);
  const data = [...runs].flatMap(([fold, own]) => {
    const run = runName(study, trial, fold);
    const { color } = series(fold ?? 0);
    const said = (p) => [run, `Attempt ${p.attempt}`, `${score(p.value)} at step ${p.step}`];
    return [...Map.groupBy(own, (point) => point.attempt)].map(([attempt, drawn]) => {
      const isLatest = attempt === own.at(-1).attempt;
      return {
        type: "scatter",
        mode: drawn.length > 30 ? "lines" : "lines+markers",
        name: run,
        opacity: isLatest ? 1 : 0.4,
        x: drawn.map((point) => point.step),
        y: drawn.map((point) => point.value),
        hovertext: drawn.map((point) => lines(said(point).slice(runs.size > 1 ? 0 : 1))),
        hoverinfo: "text",
        line: { color, width: 2 },
        marker: { size: 4 },
      };
    });
  });
  const xaxis = countAxis("step", extent(points.map((point) => point.step))[1]);
  return { data, layout: { xaxis, yaxis: { title: titled(name) }, showlegend: false } };
}
