import { scoreFormat } from "../core/format.js";
import { blank, card } from "../parts/basics.js";
import { chart } from "../plot/chart.js";
import { color, escapedApart, lines, series } from "../plot/style.js";
import { countAxis, failedPoints, infeasibleMarker, lastValue } from "./points.js";
import { partialPoints, points, valueAxes } from "./points.js";

export function history(context) {
  const label = "Each trial's value by its number, and the best so far";
  const hasPoints = context.trials.some((trial) => lastValue(trial) !== null);
  const about = "Drag to zoom, double-click to go back, and click a point to open its trial.";
  return card(
    { title: "History", about: hasPoints && about, wide: true },
    hasPoints
      ? chart({ ...context.chartOf("history"), label, height: 320, figure: () => figure(context) })
      : blank(context.feed.revision === null ? "Loading…" : "No trial has a value yet."),
  );
}

/** A step line of the best value so far, up to the last trial. `name` must be escaped already. */
export function bestSoFar(feed, name, line) {
  const { records } = feed;
  const ends = records.length ? [{ number: feed.total - 1, value: records.at(-1).value }] : [];
  const corners = [...records, ...ends];
  const scoreText = scoreFormat(records.map((trial) => trial.value));
  return {
    type: "scatter",
    mode: "lines",
    name,
    x: corners.map((trial) => trial.number),
    y: corners.map((trial) => trial.value),
    hovertext: corners.map(
      (t) => `${name}<br>${lines([`${scoreText(t.value)} by trial ${t.number}`])}`,
    ),
    hoverinfo: "text",
    line: { shape: "hv", width: 2, ...line },
  };
}

function figure(context) {
  const { feed, trials, page } = context;
  const number = (trial) => trial.number;
  const complete = trials.filter((trial) => trial.value !== null && trial.feasible !== false);
  const infeasible = trials.filter((trial) => trial.feasible === false);
  const families = Object.keys(page.study.plan?.models ?? {});
  const labels = escapedApart(families, 24);
  const ofFamily = (name, index) =>
    points(
      labels[index],
      complete.filter((t) => t.params.model === name),
      number,
      series(index),
    );
  const data = [
    partialPoints(trials, number),
    { ...bestSoFar(feed, "Best so far", { color: color("text"), width: 1.5 }), hoverinfo: "skip" },
    ...(page.study.plan
      ? families.map(ofFamily)
      : [points("Complete", complete, number, series(0))]),
    ...(infeasible.length ? [points("Infeasible", infeasible, number, infeasibleMarker())] : []),
    failedPoints(trials, number),
  ];
  const axes = { xaxis: countAxis("trial", feed.total), ...valueAxes(context) };
  return { data, layout: { ...axes, showlegend: true } };
}
