// The answer of a study with several objectives: its front, as a chart and as a table.

import { infeasibleMarker, points } from "../charts/points.js";
import * as format from "../core/format.js";
import { extent } from "../core/numbers.js";
import { card, hint, isOpen, viewChoice, viewPicker } from "../parts/basics.js";
import { table } from "../parts/table.js";
import { chart } from "../plot/chart.js";
import { numberAxis } from "../plot/dimension.js";
import { color, series, titled } from "../plot/style.js";
import { trialLink } from "./links.js";

const MAX_ROWS = 200;
const LOG_RATIO = 100;

export function front(page) {
  const { study, result } = page;
  const names = Object.keys(study.spec.objectives);
  const options = names.map((name) => [name, name]);
  const y = viewChoice("front_y", options);
  const across = options.filter(([name]) => name !== y);
  const x = viewChoice("front_x", across);
  const complete = format.plural(study.counts.complete, "complete trial");
  const about =
    `${format.whole(result.front.length)} of ${complete}. ` +
    "A trial is on the front if no other is as good in every objective and better in one." +
    (names.length > 2 ? " The chart shows two, so some may seem beaten." : "");
  const tools = names.length > 2 && [
    viewPicker("Up", "front_y", options),
    viewPicker("Across", "front_x", across),
  ];
  return card(
    { title: isOpen(study) ? "The front so far" : "The front", about, tools, wide: true },
    chart({
      key: JSON.stringify(["front", x, y]),
      label: `Each trial's ${y} against its ${x}, with the front marked`,
      height: 340,
      inputs: [page.final.trials, result],
      figure: () => figure(page, x, y),
      onpick: (number) => page.visitTrial(number, 0),
    }),
    listing(page, names),
    result.front.length > MAX_ROWS && hint(`The first ${MAX_ROWS}. An export marks them all.`),
  );
}

function figure({ study, result, final }, x, y) {
  const leaders = result.front.map(({ trial: number, params, values }) => {
    return { number, params, values, value: values[study.metric], state: "complete" };
  });
  const onFront = new Set(leaders.map((trial) => trial.number));
  const others = final.trials.filter((trial) => trial.values && !onFront.has(trial.number));
  const valueIn = (name) => (trial) => trial.values[name];
  const trace = (name, trials, marker) => points(name, trials, valueIn(x), marker, valueIn(y));
  const axis = (name) => {
    const [low, high] = extent([...leaders, ...others].map(valueIn(name)));
    const title = titled(`${name} (${study.spec.objectives[name]})`, 60);
    return { title, ...numberAxis(low > 0 && high > LOG_RATIO * low, [low, high]) };
  };
  const infeasible = others.filter((trial) => trial.feasible === false);
  const beaten = others.filter((trial) => trial.feasible !== false);
  const data = [
    trace("Infeasible", infeasible, infeasibleMarker()),
    trace("Beaten", beaten, { color: color("faint") }),
    trace("Front", leaders, { ...series(0), symbol: "diamond", size: 11 }),
  ];
  return { data, layout: { xaxis: axis(x), yaxis: axis(y), showlegend: true } };
}

function listing(page, names) {
  const { study, result } = page;
  const rows = result.front.slice(0, MAX_ROWS);
  const numbers = (name, of) => {
    const text = format.scoreFormat(rows.map(of));
    return { title: name, kind: "number", cell: (row) => text(of(row)) };
  };
  const limited = Object.keys(study.spec.constraints).filter((name) => !names.includes(name));
  const params = (row) => format.paramsText(study, row.params);
  const columns = [
    { title: "Trial", cell: (row) => trialLink(page, row.trial, 0) },
    ...names.map((name) => numbers(name, (row) => row.values[name])),
    ...limited.map((name) => numbers(name, (row) => row.metrics[name])),
    { title: "Parameters", kind: "prose broad", cell: params },
  ];
  return table({ label: "The front", columns, rows, key: (row) => row.trial });
}
