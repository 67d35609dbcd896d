// Validation curves, with the sides that underfit and overfit, and the learning curve.

import { capitalized, percent, score, valueText } from "../core/format.js";
import { extent, range } from "../core/numbers.js";
import { card } from "../parts/basics.js";
import { chart } from "../plot/chart.js";
import { labelled, numberAxis, valueTexts } from "../plot/dimension.js";
import { color, lines, titled } from "../plot/style.js";

export function scoreCurves({ result }) {
  return (result?.curves ?? []).map((curve) => {
    const title = curve.parameter ? `Validation curve: ${curve.parameter}` : "Learning curve";
    const hasBars = curve.points.some((point) => point.spread > 0);
    const basis = hasBars ? `The bars show the spread over ${curve.folds} folds.` : "";
    const inputs = [JSON.stringify(curve)];
    return card(
      { title, about: `${curve.message} ${basis}` },
      chart({ key: title, label: title, inputs, figure: () => figure(curve, result.metric) }),
    );
  });
}

function axisOf({ kind, parameter, points, log }) {
  const values = points.map((point) => point.x);
  if (kind === "learning") {
    return [values, { title: titled("share of the training rows"), tickformat: ".0%" }];
  }
  const title = titled(parameter);
  if (values.every((value) => typeof value === "number")) {
    return [values, { title, ...numberAxis(log, extent(values)) }];
  }
  const places = range(values.length);
  return [places, { title, ...labelled(places, valueTexts(values)) }];
}

function figure(curve, metric) {
  const { points } = curve;
  const [x, xaxis] = axisOf(curve);
  const where = (p) =>
    curve.parameter ? `${curve.parameter} = ${valueText(p.x)}` : `${percent(p.x)} of the rows`;
  const trace = (name, of, style) => ({
    type: "scatter",
    mode: "lines+markers",
    name,
    x,
    y: points.map(of),
    hovertext: points.map((p) => lines([where(p), `${name}: ${score(of(p))}`, p.side ?? ""])),
    hoverinfo: "text",
    ...style,
  });
  const spreads = points.map((point) => point.spread);
  const data = [
    trace("Validation", (point) => point.validation, {
      line: { color: color("series-0") },
      error_y: { array: spreads, thickness: 1, width: 3, color: color("series-0") },
    }),
    trace("Training", (point) => point.training, {
      line: { color: color("faint"), dash: "dash" },
      marker: { symbol: "square" },
      visible: points.some((point) => point.training !== null),
    }),
    trace("Chosen", (point) => (point.chosen ? point.validation : null), {
      mode: "markers",
      marker: { symbol: "star", size: 15, color: color("series-1") },
      visible: curve.kind === "validation",
    }),
  ];
  return { data, layout: { xaxis, yaxis: { title: titled(metric) }, ...sides(curve, x, xaxis) } };
}

/** Names each end of the axis, and shades the points that score clearly worse for that reason. */
function sides({ points, simpler }, x, xaxis) {
  const middle = (a, b = a) => (xaxis.type === "log" ? Math.sqrt(a * b) : (a + b) / 2);
  const shade = (point, i) => ({
    type: "rect",
    layer: "below",
    x0: middle(x[i], x[i - 1]),
    x1: middle(x[i], x[i + 1]),
    yref: "paper",
    y0: 0,
    y1: 1,
    line: { width: 0 },
    fillcolor: color(point.side),
  });
  const ends = { low: ["underfitting", "overfitting"], high: ["overfitting", "underfitting"] };
  const name = (side, end) => ({
    text: end ? `${capitalized(side)} →` : `← ${capitalized(side)}`,
    xref: "paper",
    x: end,
    yref: "paper",
    y: 1,
    yanchor: "bottom",
    showarrow: false,
    bgcolor: color(side),
    font: { color: color("text") },
  });
  const annotations = (ends[simpler] ?? []).map(name);
  return {
    shapes: points.flatMap((point, i) => (point.side ? [shade(point, i)] : [])),
    annotations,
    margin: { l: 12, r: 12, t: 28, b: 12 },
    legend: { orientation: "h", x: 0, y: annotations.length ? 1.1 : 1.02, yanchor: "bottom" },
    showlegend: true,
  };
}
