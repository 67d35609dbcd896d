import { serverTime } from "../core/api.js";
import { capitalized, duration } from "../core/format.js";
import { extent } from "../core/numbers.js";
import { card } from "../parts/basics.js";
import { chart } from "../plot/chart.js";
import { color, lines, titled } from "../plot/style.js";
import { countAxis } from "./points.js";

const STYLES = {
  pruned: { color: "faint", symbol: "circle-open" },
  complete: { color: "series-0", symbol: "circle" },
  running: { color: "series-2", symbol: "triangle-right" },
  failed: { color: "bad", symbol: "x" },
};
const UNITS = [
  ["days", 86_400],
  ["hours", 3_600],
  ["minutes", 60],
  ["seconds", 1],
];

export function timeline({ trials, feed, chartOf }) {
  const started = trials.filter((trial) => trial.started_at);
  if (!started.length) return null;
  const label = "When each trial started and ended";
  return card(
    { title: "Timeline", about: "When each trial ran." },
    chart({ ...chartOf("timeline"), label, figure: () => figure(started, feed.total) }),
  );
}

function figure(trials, total) {
  const now = serverTime();
  const start = (trial) => Date.parse(trial.started_at) / 1000;
  const end = (t) => Math.max(start(t), (t.finished_at ? Date.parse(t.finished_at) : now) / 1000);
  const [first, last] = extent(trials.flatMap((trial) => [start(trial), end(trial)]));
  const [unit, seconds] = UNITS.find(([, size]) => last - first > 5 * size) ?? UNITS.at(-1);
  const at = (time) => (time - first) / seconds;
  const text = (t) =>
    lines([`Trial ${t.number}, ${t.state}`, duration(end(t) - start(t)), t.worker ?? ""]);
  const thickness = Math.max(1, Math.min(4, 150 / trials.length));
  const data = Object.entries(STYLES).map(([state, style]) => {
    const own = trials.filter((trial) => trial.state === state);
    return {
      type: "scatter",
      mode: "markers",
      name: capitalized(state),
      x: own.map((trial) => at(end(trial))),
      y: own.map((trial) => trial.number),
      error_x: {
        array: own.map(() => 0),
        arrayminus: own.map((trial) => (end(trial) - start(trial)) / seconds),
        width: 0,
        thickness,
        color: color(style.color),
      },
      customdata: own.map((trial) => trial.number),
      hovertext: own.map(text),
      hoverinfo: "text",
      marker: { size: 4 + thickness, symbol: style.symbol, color: color(style.color) },
    };
  });
  const xaxis = { title: titled(`${unit} since the first trial began`) };
  return { data, layout: { xaxis, yaxis: countAxis("trial", total), showlegend: true } };
}
