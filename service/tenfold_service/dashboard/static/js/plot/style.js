// What all charts share: colours from the style sheet, and text that Plotly cannot misread.

import { shortened, shortenedApart } from "../core/labels.js";

export const darkScheme = matchMedia("(prefers-color-scheme: dark)");

export function color(name) {
  return getComputedStyle(document.documentElement).getPropertyValue(`--${name}`).trim();
}

const SYMBOLS = ["circle", "square", "diamond", "triangle-up", "triangle-down", "cross", "bowtie"];
const SERIES_COLORS = 6;
const TICKS = { exponentformat: "e", minexponent: 5, separatethousands: true };

/** The name of a series' colour in the style sheet. */
export const seriesTone = (index) => `series-${index % SERIES_COLORS}`;

/** The colour and symbol of a series. They differ in shape too, for those who see no colour. */
export function series(index) {
  return {
    color: color(seriesTone(index)),
    symbol: SYMBOLS[index % SYMBOLS.length],
  };
}

/** Escapes users' text for Plotly, which reads tags, entities and %{…} in every label. */
export function escaped(text, length = 80) {
  return shortened(String(text), length).replace(/[&<>%$]/g, (c) => `&#${c.charCodeAt(0)};`);
}

/** The labels of things that are shown together. */
export const escapedApart = (texts, length) =>
  shortenedApart(texts, length).map((text) => escaped(text, Infinity));

/** The text of a hover label. A long line is wrapped, since its end may be what matters. */
export function lines(texts) {
  const wrapped = texts.flatMap((text) => shortened(text, 320).match(/.{1,80}/gsu) ?? []);
  return wrapped.map((text) => escaped(text)).join("<br>");
}

export const titled = (text, length = 40) => ({ text: escaped(text, length), standoff: 8 });

/** The colours of a heat map, in which the best value is the brightest. */
export function heat(maximizes, title) {
  return {
    colorscale: "Viridis",
    reversescale: !maximizes,
    colorbar: {
      thickness: 10,
      outlinewidth: 0,
      xpad: 6,
      ...TICKS,
      title: { ...titled(title), side: "right" },
    },
  };
}

/** A figure's layout, with the defaults filled in. */
export function themed(layout, width) {
  const axis = (own) => ({
    automargin: true,
    zeroline: false,
    gridcolor: color("grid"),
    linecolor: color("line"),
    ...TICKS,
    ...own,
  });
  return {
    margin: { l: 12, r: 12, t: 8, b: 12 },
    font: { family: color("font"), size: width < 340 ? 10 : 12, color: color("muted") },
    paper_bgcolor: color("card"),
    plot_bgcolor: color("card"),
    hovermode: "closest",
    hoverlabel: {
      align: "left",
      bgcolor: color("card"),
      bordercolor: color("line"),
      font: { family: color("font"), color: color("text") },
    },
    legend: { orientation: "h", x: 0, y: 1.02, yanchor: "bottom" },
    modebar: { bgcolor: color("card"), color: color("muted"), activecolor: color("accent") },
    // On a touch screen, a drag must scroll the page.
    dragmode: matchMedia("(pointer: coarse)").matches ? false : "zoom",
    ...layout,
    xaxis: axis({ showline: true, ...layout.xaxis }),
    yaxis: axis(layout.yaxis),
  };
}
