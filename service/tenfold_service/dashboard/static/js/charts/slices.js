import { h } from "../core/dom.js";
import { shortenedApart } from "../core/labels.js";
import { extent } from "../core/numbers.js";
import { blank, card } from "../parts/basics.js";
import { Pager } from "../parts/pager.js";
import { chart } from "../plot/chart.js";
import { series, titled } from "../plot/style.js";
import { failedPoints, infeasibleMarker, partialPoints, points, valueAxes } from "./points.js";

const JITTER = 0.24;
const pages = new Pager("slices", 9);

export function slices(context) {
  const { dimensions, trials } = context;
  const shown = pages.slice(dimensions);
  const names = shown.map((dimension) => dimension.name);
  const titles = shortenedApart(names, 36);
  const slice = (dimension, at) =>
    chart({
      ...context.chartOf("slice", dimension.name),
      label: `${context.valueName} against ${dimension.name}`,
      height: 240,
      figure: () => figure(context, dimension, titles[at]),
    });
  const about = [
    "The value against one parameter at a time.",
    context.best && "The star is the best trial.",
    "Hollow circles were not fully trained, and crosses failed.",
    trials.some((trial) => trial.feasible === false) && "Squares broke a constraint.",
  ];
  return card(
    { title: "Slices", about: about.filter(Boolean).join(" "), wide: true },
    trials.length
      ? h("div", { class: "multiples" }, shown.map(slice))
      : blank("No trial of this family has a value yet."),
    trials.length > 0 && pages.view(),
  );
}

function figure(context, dimension, title) {
  const trials = context.trials.filter((trial) => dimension.place(trial) !== undefined);
  // Trials with the same choice are spread a little, each by an amount that never changes.
  const spread = (trial) => (dimension.choices ? (((trial.number * 0.618) % 1) - 0.5) * JITTER : 0);
  const x = (trial) => dimension.place(trial) + spread(trial);
  const complete = trials.filter((trial) => trial.value !== null && trial.feasible !== false);
  const infeasible = trials.filter((trial) => trial.feasible === false);
  const isBest = (trial) => trial === context.best;
  const [best, others] = [complete.filter(isBest), complete.filter((t) => !isBest(t))];
  const star = { ...series(1), symbol: "star", size: 14, opacity: 1 };
  const data = [
    partialPoints(trials, x),
    points("Complete", others, x, series(0)),
    points("Infeasible", infeasible, x, infeasibleMarker()),
    points("Best", best, x, star),
    failedPoints(trials, x),
  ];
  const drawn = trials.length ? extent(trials.map(x)) : undefined;
  const xaxis = { ...dimension.axis(drawn), title: titled(title) };
  return { data, layout: { xaxis, ...valueAxes(context), showlegend: false } };
}
