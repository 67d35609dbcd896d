// The columns of the table of trials. Each has a `sortKey` of a trial, and `cellsOf`, which takes
// the rows that are shown and gives the cell of one: a cell shows enough to differ from the others.

import { lastValue, stateOf } from "../charts/points.js";
import { h } from "../core/dom.js";
import * as format from "../core/format.js";
import { shortenedApart } from "../core/labels.js";
import { badge } from "../parts/basics.js";
import { dimensionsOf, valueTexts } from "../plot/dimension.js";
import { trialLink } from "./links.js";

export const MOST_PARAMETERS = 12;
const CELL_CHARACTERS = 24;

/** The columns, with one for every parameter if `showsAll`, and else for those that matter most. */
export function columnsOf(page, showsAll) {
  const took = (trial) => format.secondsBetween(trial.started_at, trial.finished_at);
  const ended = (trial) => trial.finished_at;
  const link = (trial) => trialLink(page, trial.number, trial.search);
  const worker = (trial) => trial.worker ?? undefined;
  return [
    column("Trial", "number", (trial) => trial.number, each(link)),
    column("State", "state", (trial) => trial.state, each(stateBadge)),
    column(format.valueName(page.study), "value", (trial) => trial.value, valueCells, "number"),
    ...measuredColumns(page.study),
    ...parameterColumns(page, showsAll),
    column("Took", "took", took, each(took, format.duration), "number"),
    column("Ended", "finished_at", ended, each(ended, format.dateTime), "tight"),
    column("Worker", "worker", worker, textCells(worker), "tight"),
  ];
}

/** How many parameters could have a column. Those of several families share one. */
export const parameterCount = (study) => Object.keys(soleSpace(study) ?? {}).length;

function soleSpace({ plan, spec }) {
  const families = Object.values(plan?.models ?? {});
  return families.length > 1 ? null : (families[0]?.space ?? spec.space ?? {});
}

function column(title, order, sortKey, cellsOf, kind) {
  return { title, order, sortKey, cellsOf, kind };
}

/** Cells that do not depend on each other. */
function each(of, show = (value) => value) {
  return () => (trial) => show(of(trial));
}

const stateBadge = (trial) => badge(stateOf(trial));

/** Cells of any JSON values, whole in their tooltips. */
function textCells(of) {
  return (rows) => {
    const texts = shortenedApart(valueTexts(rows.map(of)), CELL_CHARACTERS);
    return (trial) => h("span", { title: format.exactText(of(trial)) }, texts[rows.indexOf(trial)]);
  };
}

function valueCells(rows) {
  const scoreText = format.scoreFormat(rows.map(lastValue));
  return (trial) => {
    if (trial.value !== null) return scoreText(trial.value);
    if (trial.error) return clipped(format.causeOf(trial.error), "error");
    if (trial.partial_value === null) return format.NONE;
    return h(
      "span",
      { class: "hint partial" },
      `${scoreText(trial.partial_value)} ${format.reached(trial)}`,
    );
  };
}

/** A column for each further objective, and for each constrained metric. */
function measuredColumns({ spec, metric }) {
  const names = new Set([...Object.keys(spec.objectives ?? {}), ...Object.keys(spec.constraints)]);
  names.delete(metric);
  return [...names].map((name) => {
    const of = (trial) => ({ ...trial.metrics, ...trial.values })[name] ?? null;
    const cells = (rows) => {
      const scoreText = format.metricFormat(name, rows.map(of));
      return (trial) => (of(trial) === null ? format.NONE : scoreText(of(trial)));
    };
    return column(name, `metric.${name}`, of, cells, "number");
  });
}

function clipped(text, kind) {
  return h("span", { class: `clipped long ${kind}`, title: text }, text);
}

function parameterColumns(page, showsAll) {
  const space = soleSpace(page.study);
  if (!space) {
    const family = (trial) => trial.params.model;
    const settings = (trial) => format.settingsText(trial.params);
    return [
      column("Family", "family", family, textCells(family), "tight"),
      column("Parameters", "settings", settings, each(settings), "prose broad"),
    ];
  }
  const all = dimensionsOf(space);
  const [family] = Object.keys(page.study.plan?.models ?? {});
  const shown = showsAll ? all : page.mostImportant(all, family, MOST_PARAMETERS);
  const names = shown.map((dimension) => dimension.name);
  return shortenedApart(names, CELL_CHARACTERS).map((text, at) => {
    const dimension = shown[at];
    const isNumber = !dimension.choices?.some((choice) => typeof choice !== "number");
    const value = (trial) => dimension.valueIn(trial);
    const sortKey = isNumber ? value : (trial) => dimension.place(trial);
    const title = h("span", { title: dimension.name }, text);
    const kind = isNumber ? "number" : "tight";
    return column(title, `param.${dimension.name}`, sortKey, textCells(value), kind);
  });
}
