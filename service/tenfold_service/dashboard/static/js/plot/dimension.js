// A parameter as an axis. Choices are placed by their index, so that any JSON value can be one.

import { exactText, valueFormat } from "../core/format.js";
import { extent, range, share, thinned } from "../core/numbers.js";
import { escapedApart, titled } from "./style.js";

const MAX_TICKS = 12;

export class Dimension {
  #indexes;

  /**
   * `parameter` is as in a study's space. The axis also reaches the values of the `trials`, since a
   * range can have been narrowed.
   */
  constructor(name, parameter, trials = []) {
    Object.assign(this, { name, parameter, isLog: !!parameter.log });
    const seen = trials.map((trial) => this.valueIn(trial)).filter((each) => each !== undefined);
    if (parameter.choices) {
      const byText = new Map([...parameter.choices, ...seen].map((c) => [JSON.stringify(c), c]));
      this.choices = [...byText.values()];
      this.#indexes = new Map([...byText.keys()].map((text, index) => [text, index]));
      this.ends = [0, this.choices.length - 1];
    } else {
      this.ends = extent([parameter.low, parameter.high, ...seen.filter(this.#isOnAxis)]);
    }
  }

  #isOnAxis = (value) => typeof value === "number" && (value > 0 || !this.isLog);

  get varies() {
    return this.ends[0] < this.ends[1];
  }

  /** A trial's value, or undefined if the parameter does not apply to it. */
  valueIn({ params }) {
    return Object.hasOwn(params, this.name) ? params[this.name] : undefined;
  }

  /** Where a trial lies on the axis; undefined if nowhere. */
  place(trial) {
    const value = this.valueIn(trial);
    if (this.choices) return this.#indexes.get(JSON.stringify(value));
    return this.#isOnAxis(value) ? value : undefined;
  }

  /** How far along the axis a place is, from 0 to 1. */
  shareOf(place) {
    const warp = this.isLog ? Math.log : (x) => x;
    return share(warp(place), this.ends.map(warp));
  }

  /** The inverse of `shareOf`. */
  placeAt(fraction) {
    const [low, high] = this.ends;
    return this.isLog ? low * (high / low) ** fraction : low + (high - low) * fraction;
  }

  /** The texts of places that are shown together. Those that differ read differently. */
  textsAt(places) {
    return valueTexts(places.map((place) => (this.choices ? this.choices[place] : place)));
  }

  /** A few places that deserve a label. */
  ticks() {
    if (this.choices) return thinned(range(this.choices.length), MAX_TICKS);
    const middle = this.placeAt(0.5);
    const rounded = this.parameter.type === "int" ? Math.round(middle) : +middle.toPrecision(2);
    const isInside = Math.abs(this.shareOf(rounded) - 0.5) < 0.25;
    return [this.ends[0], ...(isInside ? [rounded] : []), this.ends[1]];
  }

  /** `ends` are those of the places that are drawn, if these cover only part of the range. */
  axis(ends = this.ends) {
    const title = titled(this.name);
    if (this.choices) return { title, ...labelled(this.ticks(), this.textsAt(this.ticks())) };
    const isShortCount = this.parameter.type === "int" && ends[1] - ends[0] < 6;
    const everyCount = { dtick: this.isLog ? "L1" : 1, tick0: 0 };
    return { title, ...numberAxis(this.isLog, ends), ...(isShortCount && everyCount) };
  }
}

/** The parameters of a study's `space`, or of one of its families'. */
export function dimensionsOf(space, trials) {
  return Object.entries(space).map(([name, parameter]) => new Dimension(name, parameter, trials));
}

/** JSON values as texts. Strings are quoted if one would read like another value, as "1" does. */
export function valueTexts(values) {
  const texts = values.map(valueFormat(values));
  const others = new Set(values.filter((value) => typeof value !== "string").map(exactText));
  const isAmbiguous = values.some((value) => others.has(value));
  const quoted = (text, at) => (typeof values[at] === "string" ? `"${text}"` : text);
  return isAmbiguous ? texts.map(quoted) : texts;
}

/** An axis that has these texts at these places. */
export function labelled(places, texts, length = 18) {
  const ticktext = escapedApart(texts, length);
  return { type: "linear", tickvals: places, ticktext, ticklabeloverflow: "allow" };
}

/** On a wide log axis, only the powers of ten are labelled. */
export function numberAxis(isLog, [low, high]) {
  if (!isLog) return { type: "linear" };
  const decades = Math.log10(high / low);
  const axis = { type: "log", minorloglabels: "complete" };
  if (decades < 2) return { ...axis, tickformat: ",.9~g", ...(decades > 0.9 && { dtick: "D2" }) };
  return { ...axis, exponentformat: "power", minexponent: 0, dtick: Math.ceil(decades / 6) };
}
