// The value over two parameters: a heat map if both take few values, and otherwise contours.

import { exactText, scoreFormat } from "../core/format.js";
import { shortenedApart } from "../core/labels.js";
import { extent, quantile, range, thinned } from "../core/numbers.js";
import { blank, card, viewChoice, viewPicker } from "../parts/basics.js";
import { chart } from "../plot/chart.js";
import { labelled } from "../plot/dimension.js";
import { color, heat, lines, titled } from "../plot/style.js";
import { points } from "./points.js";

const MIN_TRIALS = 4;
const MAX_CELLS_A_SIDE = 25;
const RESOLUTION = 30;

export function surface(context) {
  const { dimensions, feed, valueName } = context;
  if (dimensions.length < 2) return null;
  const menu = (label, offered) => {
    const names = offered.map((dimension) => dimension.name);
    const options = shortenedApart(names, 30).map((text, at) => [names[at], text]);
    const key = label.toLowerCase();
    return [offered[names.indexOf(viewChoice(key, options))], viewPicker(label, key, options)];
  };
  const [x, xMenu] = menu("Across", dimensions);
  const [y, yMenu] = menu(
    "Up",
    dimensions.filter((dimension) => dimension !== x),
  );
  const placed = context.trials.filter((t) => x.place(t) !== undefined && y.place(t) !== undefined);
  const ranked = feed.ranked(placed);
  const isGrid =
    [x, y].every((axis) => isCoarse(axis, placed)) ||
    [x, y].some((axis) => levels(axis, ranked).length < 2);
  const about = isGrid
    ? "The best value in each cell. Brighter is better."
    : "Interpolated between the complete trials. Brighter is better.";
  return card(
    { title: "Two parameters", about, tools: dimensions.length > 2 && [xMenu, yMenu] },
    ranked.length < MIN_TRIALS
      ? blank(`This needs ${MIN_TRIALS} complete trials that have both parameters.`)
      : chart({
          ...context.chartOf("surface", x.name, y.name, isGrid),
          label: `${valueName} over ${x.name} and ${y.name}`,
          height: 340,
          figure: (width) => (isGrid ? grid : contours)(context, ranked, x, y, width),
        }),
  );
}

const levels = (axis, trials) =>
  [...new Set(trials.map((t) => axis.place(t)))].sort((a, b) => a - b);

function isCoarse(axis, trials) {
  const count = levels(axis, trials).length;
  return !!axis.choices || (count <= MAX_CELLS_A_SIDE && count * 2 <= trials.length);
}

/** The range of a colour scale. The worst fifth of the values share one colour. */
export function colorRange(values, maximizes) {
  const [low, high] = extent(values);
  const zmin = maximizes ? quantile(values, 0.2) : low;
  const zmax = maximizes ? high : quantile(values, 0.8);
  return zmin < zmax ? { zmin, zmax } : {};
}

function grid({ feed, valueName }, ranked, x, y, width) {
  const [across, up] = [x, y].map((axis) => levels(axis, ranked));
  const cells = up.map(() => across.map(() => null));
  for (const t of ranked) cells[up.indexOf(y.place(t))][across.indexOf(x.place(t))] ??= t;
  const each = (of) => cells.map((row) => row.map((trial) => trial && of(trial)));
  const setting = (axis, trial) => `${axis.name} = ${exactText(axis.valueIn(trial))}`;
  const scoreText = scoreFormat(cells.flat().map((trial) => trial?.value));
  const trace = {
    type: "heatmap",
    z: each((trial) => trial.value),
    customdata: each((trial) => trial.number),
    hovertext: each((t) =>
      lines([`Trial ${t.number}: ${scoreText(t.value)}`, setting(x, t), setting(y, t)]),
    ),
    hoverinfo: "text",
    hoverongaps: false,
    xgap: 2,
    ygap: 2,
    text: cells.map((row) => row.map((trial) => (trial ? scoreText(trial.value) : ""))),
    ...(width / across.length > 75 && up.length <= 12 && { texttemplate: "%{text}" }),
    ...heat(feed.maximizes, valueName),
    ...colorRange(
      ranked.map((trial) => trial.value),
      feed.maximizes,
    ),
  };
  const axis = (dimension, places) => {
    const shown = thinned(range(places.length), MAX_CELLS_A_SIDE);
    const ticks = labelled(shown, dimension.textsAt(shown.map((index) => places[index])));
    return { title: titled(dimension.name), ...ticks, showgrid: false, showline: false };
  };
  return { data: [trace], layout: { xaxis: axis(x, across), yaxis: axis(y, up) } };
}

function contours({ best, feed, valueName }, ranked, x, y) {
  const known = ranked.map((t) => [x.shareOf(x.place(t)), y.shareOf(y.place(t)), t.value]);
  // The field ends where the trials do: beyond them, it would be a guess.
  const [xs, ys] = [0, 1].map((axis) => {
    const [low, high] = extent(known.map((point) => point[axis]));
    return range(RESOLUTION + 1).map((step) => low + ((high - low) * step) / RESOLUTION);
  });
  const z = ys.map((up) => xs.map((across) => interpolated(known, across, up)));
  const field = {
    type: "contour",
    x: xs.map((step) => x.placeAt(step)),
    y: ys.map((step) => y.placeAt(step)),
    z,
    hoverinfo: "skip",
    line: { width: 0 },
    ncontours: 14,
    ...heat(feed.maximizes, valueName),
    ...colorRange(z.flat(), feed.maximizes),
  };
  const marker = { color: "white", line: { color: "black", width: 1 } };
  const at = (name, trials, style) =>
    points(
      name,
      trials,
      (t) => x.place(t),
      { ...marker, ...style },
      (t) => y.place(t),
    );
  const star = { symbol: "star", size: 15, opacity: 1, color: color("series-1") };
  const dots = ranked.length > 200 ? { size: 3, opacity: 0.5, line: { width: 0 } } : { size: 6 };
  const [starred, others] = [ranked.filter((t) => t === best), ranked.filter((t) => t !== best)];
  return {
    data: [field, at("Trials", others, dots), at("Best", starred, star)],
    layout: {
      xaxis: { ...x.axis(), showgrid: false },
      yaxis: { ...y.axis(), showgrid: false },
      showlegend: false,
    },
  };
}

/** Shepard's inverse-distance weighting, softened so that no trial makes a spike of its own. */
function interpolated(known, across, up) {
  const softening = 0.5 / known.length;
  let [sum, weights] = [0, 0];
  for (const [x, y, value] of known) {
    const weight = ((x - across) ** 2 + (y - up) ** 2 + softening) ** -3;
    sum += weight * value;
    weights += weight;
  }
  return sum / weights;
}
