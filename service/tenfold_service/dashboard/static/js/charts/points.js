// Trials as the points of a chart.

import { causeOf, reached, score, scoreFormat, valueText } from "../core/format.js";
import { extent } from "../core/numbers.js";
import { numberAxis } from "../plot/dimension.js";
import { color, lines, titled } from "../plot/style.js";

const MAX_HOVERED_PARAMETERS = 10;

/** A trial's value or, if it has none, the last one that it reported. */
export const lastValue = (trial) => trial.value ?? trial.partial_value;

/** A trial's state, except that it may be "voided" in place of failed, or else "infeasible". */
export function stateOf({ state, feasible, voided }) {
  return voided ? "voided" : feasible === false ? "infeasible" : state;
}

export const infeasibleMarker = () => ({ symbol: "square-open", color: color("bad") });

/** `scoreText` formats its value. */
export function hoverText(trial, scoreText = score) {
  const step = trial.value === null && trial.step !== null ? ` ${reached(trial)}` : "";
  const value = lastValue(trial) === null ? "" : `: ${scoreText(lastValue(trial))}${step}`;
  const params = Object.entries(trial.params).slice(0, MAX_HOVERED_PARAMETERS);
  return lines([
    `Trial ${trial.number}, ${stateOf(trial)}${trial.values ? "" : value}`,
    ...Object.entries(trial.values ?? {}).map(([name, each]) => `${name}: ${score(each)}`),
    trial.error ? causeOf(trial.error) : "",
    ...params.map(([name, setting]) => `${name} = ${valueText(setting)}`),
  ]);
}

/** A trace of markers. `name` must be escaped already. */
export function points(name, trials, x, marker, y = lastValue) {
  const scoreText = scoreFormat(trials.map(lastValue));
  return {
    type: "scatter",
    mode: "markers",
    name,
    x: trials.map(x),
    y: trials.map(y),
    customdata: trials.map((trial) => trial.number),
    hovertext: trials.map((trial) => hoverText(trial, scoreText)),
    hoverinfo: "text",
    marker: { size: trials.length > 200 ? 5 : 9, opacity: 0.85, ...marker },
  };
}

/** Trials that stopped early or are still running, hollow since their values are not final. */
export function partialPoints(trials, x) {
  const isPartial = (t) => t.state !== "failed" && t.value === null && t.partial_value !== null;
  const partial = trials.filter(isPartial);
  const marker = {
    symbol: "circle-open",
    color: color("faint"),
    size: trials.length > 200 ? 4 : 7,
  };
  return points("Partial", partial, x, marker);
}

/** Failures have no value, so they lie along the worse edge of a chart that has `valueAxes`. */
export function failedPoints(trials, x) {
  const failed = trials.filter((trial) => trial.state === "failed");
  const cross = { symbol: "x-thin-open", color: color("bad"), line: { width: 2 } };
  return { ...points("Failed", failed, x, cross, () => 0.03), yaxis: "y2" };
}

/** The vertical axes of a chart of trials: that of their values, and that of `failedPoints`. */
export function valueAxes({ feed, scale, valueName, trials }) {
  const values = trials.map(lastValue).filter((value) => value !== null);
  const range = feed.maximizes ? [0, 1] : [1, 0];
  return {
    yaxis: { title: titled(valueName), ...numberAxis(scale === "log", extent(values)) },
    yaxis2: { overlaying: "y", range, visible: false, fixedrange: true },
  };
}

/** An axis whose ticks are whole numbers, even if `most` is small. */
export const countAxis = (title, most) => ({
  title: titled(title),
  tickformat: ",~f",
  ...(most < 8 && { dtick: 1 }),
});
