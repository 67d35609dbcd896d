// Parallel coordinates from plain lines, since Plotly's own trace needs WebGL and eval.

import { briefNames } from "../core/labels.js";
import { extent, range, thinned } from "../core/numbers.js";
import { card, viewChoice, viewPicker } from "../parts/basics.js";
import { chart } from "../plot/chart.js";
import { Dimension, labelled } from "../plot/dimension.js";
import { color, escapedApart } from "../plot/style.js";
import { hoverText } from "./points.js";

const MAX_AXES = 8;
const MAX_LINES = 150;
/** The height at which a line crosses the axis of a parameter that its trial does not have. */
const INACTIVE = -0.14;
const TOPS = [
  [0.1, "Best 10%"],
  [0.25, "Best 25%"],
  [0.5, "Best half"],
  [0, "The best"],
];

export function parallel(context) {
  const { page, dimensions, feed, trials } = context;
  if (dimensions.length < 2 || !feed.ranked(trials).length) return null;
  const top = viewChoice("mark", TOPS);
  const axes = page.mostImportant(dimensions, context.family, MAX_AXES);
  const base = context.chartOf("parallel");
  return card(
    {
      title: "Parallel coordinates",
      about: "A line for each trial, through its parameters to its value.",
      tools: viewPicker("Mark", "mark", TOPS),
      wide: axes.length > 5,
    },
    chart({
      ...base,
      inputs: [...base.inputs, top, page.importances],
      label: "Each trial as a line through its parameters",
      height: 340,
      figure: (width) => figure(context, axes, top, width),
    }),
  );
}

function figure({ feed, trials, scale, valueName }, parameters, top, width) {
  const ranked = feed.ranked(trials);
  const [low, high] = extent(ranked.map((trial) => trial.value));
  const value = new Dimension(valueName, { type: "float", low, high, log: scale === "log" });
  value.place = (trial) => trial.value ?? undefined;
  const axes = [...parameters, value];
  const marked = Math.max(1, Math.round(ranked.length * top));
  const heightOf = (trial, axis) =>
    axis.place(trial) === undefined ? INACTIVE : axis.shareOf(axis.place(trial));
  const trace = (name, own, line, opacity) => {
    const shown = thinned(own, MAX_LINES);
    const crossed = (trial) => range(trial.value === null ? parameters.length : axes.length);
    const joined = (of) => shown.flatMap((t) => [...crossed(t).map((i) => of(t, i)), null]);
    return {
      type: "scatter",
      mode: "lines",
      name,
      x: joined((_, i) => i),
      y: joined((trial, i) => heightOf(trial, axes[i])),
      customdata: joined((trial) => trial.number),
      hovertext: joined((trial) => hoverText(trial)),
      hoverinfo: "text",
      line: { ...line, color: color(line.color) },
      opacity,
    };
  };
  const failed = trials.filter((trial) => trial.state === "failed");
  const partial = trials.filter((trial) => trial.value === null && trial.state !== "failed");
  const data = [
    trace("Partial", partial, { color: "faint", width: 1, dash: "dot" }, 0.35),
    trace("Failed", failed, { color: "bad", width: 1, dash: "dot" }, 0.5),
    trace("Others", ranked.slice(marked), { color: "series-0", width: 1 }, 0.4),
    trace("Marked", ranked.slice(0, marked), { color: "series-1", width: 2 }, 0.95),
  ];
  const letters = Math.max(8, Math.floor(width / axes.length / 6));
  const names = labelled(range(axes.length), briefNames(axes.map((axis) => axis.name)), letters);
  const lacking = range(parameters.length).filter((i) =>
    trials.some((trial) => axes[i].place(trial) === undefined),
  );
  const xaxis = { ...names, range: [-0.35, axes.length - 0.65], gridcolor: color("muted") };
  return {
    data,
    layout: {
      xaxis: { ...xaxis, showline: false, ticks: "", fixedrange: true },
      yaxis: {
        visible: false,
        range: [lacking.length ? INACTIVE - 0.05 : -0.05, 1.05],
        fixedrange: true,
      },
      annotations: [
        ...axes.flatMap((axis, x) => tickLabels(axis, x, letters)),
        ...lacking.map((x) => tickLabel(x, INACTIVE, "not used", "muted")),
      ],
      showlegend: true,
    },
  };
}

function tickLabels(axis, x, letters) {
  const places = [...new Set(axis.ticks())];
  const texts = escapedApart(axis.textsAt(places), letters);
  return places.map((place, at) => tickLabel(x, axis.shareOf(place), texts[at], "text"));
}

function tickLabel(x, y, text, tone) {
  const font = { size: 11, color: color(tone) };
  return { x, y, text, font, showarrow: false, bgcolor: color("card"), opacity: 0.9 };
}
