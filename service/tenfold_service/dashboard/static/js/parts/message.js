// The server's messages name settings as a command line or a study file does, between backticks.
// Here they get the names that the dashboard's forms give them.

import { h } from "../core/dom.js";

/** The label of each read option's field, by the name of its flag. */
export const READ_FIELDS = {
  encoding: "Encoding",
  separator: "Separator",
  header: "Header line",
  sheet: "Sheet",
  skip: "Skip lines",
  missing: "Missing values",
  text: "Text columns",
  decimal: "Decimal mark",
  dates: "Dates",
  quote: "Quote",
};

/** The label of each of a study's fields, by its key in a study file, less `data.` or `budget.`. */
export const STUDY_FIELDS = {
  target: "Target",
  groups: "Groups",
  time: "Time",
  weights: "Weights",
  drop: "Use",
  name: "Name",
  description: "Description",
  tags: "Tags",
  editors: "Editors",
  owner: "Owner",
  metric: "Metric",
  trials: "Trials",
  select: "Choose",
  task: "Task",
  positive: "Positive class",
  costs: "Costs",
  cv: "Folds",
  outer_cv: "Estimate by",
  curves: "Curves",
  seconds: "Minutes at most",
};

/** The options of the menus, as [value, text] pairs, by the key of their field. */
export const OPTIONS = {
  select: [
    ["", "The best, which may be an ensemble"],
    ["single", "The best single model"],
    ["simplest", "The simplest that is as good"],
  ],
  outer_cv: [
    ["", "Automatic"],
    ["auto", "Nested cross-validation"],
    ["none", "Bootstrap (quicker)"],
  ],
};

const LABELS = new Map(Object.entries({ ...READ_FIELDS, ...STUDY_FIELDS }));
const QUOTED = /`([\w.]+(?:: [^`]+)?|tenfold [^`]*|--[a-z][^`]*)`/;
const SETTING = /^(?:--|data\.|budget\.)?([a-z_]+)(?:\.[\w.]+)?(?::? (.+))?$/s;
const LEADING_KEY = /^([a-z_][\w.]*): /gm;

/** The field that a flag or key stands for, as {name, label, value, text}; null if none does. */
function settingOf(code) {
  const [, name, typed] = code.match(SETTING) ?? [];
  if (!LABELS.has(name)) return null;
  const label = LABELS.get(name);
  if (typed === undefined) return { name, label, text: label };
  const value = typed.replace(/^'(.*)'$/s, "$1").replaceAll(`'"'"'`, "'");
  return { name, label, value, text: `${label}: ${new Map(OPTIONS[name]).get(value) ?? value}` };
}

const fieldName = ({ text }) => h("span", { class: "setting" }, text);
const code = (text) => h("code", null, text);

function withQuoted(text, show) {
  return text.split(QUOTED).map((part, at) => (at % 2 ? show(part, settingOf(part)) : part));
}

/** A message about a study, which may have come from the form or from a terminal: it names both. */
export function message(text) {
  const both = (quoted, setting) =>
    setting?.value === undefined ? code(quoted) : [fieldName(setting), " (", code(quoted), ")"];
  return withQuoted(text, both);
}

/** A message beside a form. `offer` may give a button that makes a setting which it suggests. */
export function formMessage(text, offer = () => null) {
  const labelled = (whole, key) => (settingOf(key) ? `${settingOf(key).label}: ` : whole);
  return withQuoted(text.replace(LEADING_KEY, labelled), (quoted, setting) =>
    setting ? (offer(setting) ?? fieldName(setting)) : code(quoted),
  );
}
