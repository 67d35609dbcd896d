// Long texts cut short, in such a way that those that differ still differ.

import { range } from "./numbers.js";

export function shortened(text, length) {
  const characters = [...text];
  return characters.length > length ? `${characters.slice(0, length - 1).join("")}…` : text;
}

/** Texts of about `length` characters at most. Each keeps its start, and what tells it apart. */
export function shortenedApart(texts, length) {
  const cut = texts.map((text) => shortened(text, length));
  if (new Set(cut).size === new Set(texts).size) return cut;
  const spelled = texts.map((text) => [...text]);
  return spelled.map((own, index) => {
    if (own.length <= length) return own.join("");
    const parting = (other) => own.findIndex((character, at) => character !== other[at]);
    const others = spelled.filter((_, at) => texts[at] !== texts[index]);
    const partings = others.map(parting).map((at) => (at < 0 ? own.length - 1 : at));
    return around(own, [...new Set([0, ...partings])], length);
  });
}

/** The characters nearest to the `marks`, with an ellipsis for each stretch that is left out. */
function around(characters, marks, length) {
  const distance = (at) => Math.min(...marks.map((m) => (at < m ? 2 * (m - at) : at - m)));
  const distances = characters.map((_, at) => distance(at));
  const nearest = range(characters.length).sort((a, b) => distances[a] - distances[b]);
  const kept = new Set(nearest.slice(0, Math.max(marks.length, length - marks.length + 1)));
  return characters.map((each, at) => (kept.has(at) ? each : kept.has(at - 1) ? "…" : "")).join("");
}

/** Parameters' names without those of their pipeline steps, unless those tell two apart. */
export function briefNames(names) {
  const brief = names.map((name) => name.split("__").at(-1));
  return new Set(brief).size === names.length ? brief : names;
}
