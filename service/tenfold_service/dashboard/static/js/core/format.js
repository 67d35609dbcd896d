// Numbers, values and times in words. Scores and values read as they do in the terminal.

import { briefNames } from "./labels.js";
import { range } from "./numbers.js";

export const NONE = "–";

const MOST_EXTRA_DIGITS = 8;
const WHOLE = new Intl.NumberFormat("en");
const DATE_TIME = new Intl.DateTimeFormat(undefined, { dateStyle: "medium", timeStyle: "short" });

/** A score as text. A difference takes the notation of the score that it stands `beside`. */
export const score = (value, beside = 0) => scoreText(value, 0, beside);

function scoreText(value, extraDigits, beside = 0) {
  if (value === null || value === undefined) return NONE;
  const size = Math.max(Math.abs(value), Math.abs(beside));
  const isPlain = size === 0 || (size >= 1e-3 && size < 1e7);
  const decimals = (size > 0 && size < 1e-2 ? 6 : 4) + extraDigits;
  const text = isPlain ? value.toFixed(decimals) : value.toExponential(3 + extraDigits);
  return text.replace(/^-/, "−");
}

/** `format` with the fewest extra digits at which it tells the `values` apart. */
function apart(values, format) {
  const distinct = (extra) => new Set(values.map((value) => format(value, extra))).size;
  const most = distinct(MOST_EXTRA_DIGITS);
  const extra = range(MOST_EXTRA_DIGITS + 1).find((digits) => distinct(digits) >= most);
  return (value) => format(value, extra);
}

/** Like `score`, for scores that are shown together: those that differ read differently. */
export const scoreFormat = (values) => apart(values, scoreText);
/** The format for the `values` of a named metric: that of scores, unless it counts bytes. */
export const metricFormat = (name, values) =>
  name === "model_bytes" ? whole : scoreFormat(values);
/** A trial's metrics as text, by name. */
export function metricTexts(metrics = {}) {
  const text = ([name, x]) => [name, x === null ? NONE : metricFormat(name, [x])(x)];
  return Object.fromEntries(Object.entries(metrics).map(text));
}
/** Like `valueText`, for values that are shown together. */
export const valueFormat = (values) => apart(values, roundedText);

export const signed = (value, beside) => (value > 0 ? "+" : "") + score(value, beside);
export const whole = (number) => WHOLE.format(number);
export const percent = (share) => `${Math.round(share * 100)}%`;
export const plural = (number, noun) => `${whole(number)} ${noun}${number === 1 ? "" : "s"}`;
export const capitalized = (text) => text[0].toUpperCase() + text.slice(1);

/** Any JSON value, with fractions to four digits. */
export const valueText = (value) => roundedText(value, 0);

function roundedText(value, extraDigits) {
  if (typeof value !== "number" || Number.isInteger(value)) return exactText(value);
  const rounded = Number(value.toPrecision(4 + extraDigits));
  return Math.abs(rounded) < 1e-4 ? rounded.toExponential() : String(rounded);
}

export function exactText(value) {
  if (value === undefined) return NONE;
  return typeof value === "string" ? value : JSON.stringify(value);
}

/** A candidate's parameters, without the name of its family. */
export function settingsOf(params) {
  return Object.entries(params).filter(([name]) => name !== "model");
}

export const pairsText = (pairs) =>
  pairs.map(([name, value]) => `${name} = ${valueText(value)}`).join(", ");

/** A candidate's parameters in brief: without their steps' names, unless those tell two apart. */
export function settingsText(params) {
  const settings = settingsOf(params);
  const names = briefNames(settings.map(([name]) => name));
  return pairsText(settings.map(([, value], at) => [names[at], value]));
}

/** A trial's parameters in one line. In an ask/tell study, `model` is one like any other. */
export const paramsText = ({ plan }, params) =>
  plan ? settingsText(params) : pairsText(Object.entries(params));

/** An error's cause in one line. Python puts that after a traceback, and Tenfold before it. */
export function causeOf(error) {
  const lines = error.split("\n").filter((line) => line.trim());
  const traceback = lines.findLastIndex((line) => line.startsWith("Traceback (most recent call"));
  // The lines that are indented show the source code.
  return lines.slice(traceback + 1).find((line) => /^\S/.test(line)) ?? lines[0] ?? NONE;
}

export const dateTime = (time) => (time ? DATE_TIME.format(new Date(time)) : NONE);

export function duration(seconds) {
  if (seconds === null) return NONE;
  if (seconds < 1) return `${Math.round(seconds * 1000)} ms`;
  if (seconds < 60) return `${seconds.toFixed(1)} s`;
  const minutes = Math.floor(seconds / 60);
  if (minutes < 60) return `${minutes} min ${Math.floor(seconds % 60)} s`;
  return `${Math.floor(minutes / 60)} h ${minutes % 60} min`;
}

export function secondsBetween(start, end) {
  return start && end ? Math.max(0, new Date(end) - new Date(start)) / 1000 : null;
}

/** How far a trial has come. Where it runs fold by fold, its `step` counts those. */
export function reached({ step, fold_scores: scores }) {
  return step && scores.length === step ? `after ${plural(step, "fold")}` : `at step ${step}`;
}

/** The items of a list that is typed with commas between them. */
export const commaList = (text) =>
  text
    .split(",")
    .map((item) => item.trim())
    .filter(Boolean);

/** What a study's values are called. */
export const valueName = (study) => study.metric ?? "value";
