import { offline } from "../core/api.js";
import { score } from "../core/format.js";
import { extent } from "../core/numbers.js";
import { blank, card, viewPicker } from "../parts/basics.js";
import { chart } from "../plot/chart.js";
import { numberAxis } from "../plot/dimension.js";
import { color, lines, titled } from "../plot/style.js";
import { countAxis } from "./points.js";

/** Line styles, in drawing order: later ones lie on top. */
const STYLES = {
  pruned: { name: "Stopped", color: "faint", width: 1 },
  complete: { name: "Complete", color: "series-0", width: 1 },
  running: { name: "Running", color: "series-2", width: 2, dash: "dot" },
  best: { name: "Best", color: "series-1", width: 3 },
};

export function intermediate({ page, feed, best, scale, valueName, chartOf }) {
  if (!feed.curves.length && !feed.metric) return null;
  // A cross-validated trial that met no rung has one point, its final score.
  if (page.study.plan && feed.curves.every((curve) => curve.steps.length < 2)) return null;
  const name = feed.metric || valueName;
  const figure = () => {
    const states = new Map(feed.trials.map((trial) => [trial.number, trial.state]));
    const style = ({ number }) =>
      number === best?.number
        ? "best"
        : states.get(number) in STYLES
          ? states.get(number)
          : "pruned";
    const isPositive = feed.curves.every((curve) => curve.values.every((value) => value > 0));
    return curvesFigure(feed.curves, style, name, isPositive && scale === "log");
  };
  const metrics = [...new Set([feed.metric, ...feed.metrics])].filter(Boolean).sort();
  const options = [["", valueName], ...metrics.map((metric) => [metric, metric])];
  const tools = !offline && metrics.length > 0 && viewPicker("Metric", "metric", options);
  const about = `Of the best and the latest trials${page.study.spec.folds ? ", on fold 0" : ""}.`;
  const label = `The ${name} that trials reported, by step`;
  return card(
    { title: "Intermediate values", about, tools },
    feed.curves.length
      ? chart({ ...chartOf("intermediate", feed.metric), label, figure })
      : blank(`None of them has reported ${name} with a step.`),
  );
}

/** `styleOf` gives a curve's key in STYLES. */
function curvesFigure(curves, styleOf, valueName, isLog) {
  const data = Object.entries(STYLES).map(([key, { name, color: tone, ...line }]) => {
    const own = curves.filter((curve) => styleOf(curve) === key);
    // A null between two curves breaks the line, so that one trace can hold them all.
    const joined = (of) => own.flatMap((c) => [...c.steps.map((_, i) => of(c, i)), null]);
    return {
      type: "scatter",
      mode: "lines+markers",
      name,
      x: joined((curve, i) => curve.steps[i]),
      y: joined((curve, i) => curve.values[i]),
      customdata: joined((curve) => curve.number),
      hovertext: joined((c, i) =>
        lines([`Trial ${c.number}`, `${score(c.values[i])} at step ${c.steps[i]}`]),
      ),
      hoverinfo: "text",
      line: { color: color(tone), ...line },
      marker: { size: 4 },
      ...(own.some((curve) => curve.steps.length > 30) && { mode: "lines" }),
    };
  });
  const values = curves.flatMap((curve) => curve.values);
  const layout = {
    xaxis: countAxis("step", extent(curves.map((curve) => curve.steps.at(-1)))[1]),
    yaxis: { title: titled(valueName), ...numberAxis(isLog, extent(values)) },
    showlegend: curves.length > 1,
  };
  return { data, layout };
}
