// The sections of a study's page, and which cards each has.

import { foldScores } from "../charts/fold-scores.js";
import { history } from "../charts/history.js";
import { intermediate } from "../charts/intermediate.js";
import { parallel } from "../charts/parallel.js";
import { lastValue } from "../charts/points.js";
import { scoreCurves } from "../charts/score-curves.js";
import { slices } from "../charts/slices.js";
import { surface } from "../charts/surface.js";
import { timeline } from "../charts/timeline.js";
import { offline } from "../core/api.js";
import { h } from "../core/dom.js";
import { valueName, whole } from "../core/format.js";
import { view } from "../core/view.js";
import { notice, picker, trialCount, viewPicker } from "../parts/basics.js";
import { dimensionsOf } from "../plot/dimension.js";
import { answer } from "./answer.js";
import { diagnostics } from "./diagnostics.js";
import { fitsSaved, survival } from "./effort.js";
import { families, outerFolds } from "./families.js";
import { importances } from "./importances.js";
import { searchPicker } from "./links.js";
import { setup } from "./setup.js";
import { splits } from "./splits.js";

export function sections(page) {
  const hasTrials = trialCount(page.study) > 0;
  const all = [
    { id: "answer", title: "Answer", cards: answer(page) },
    diagnostics(page),
    selection(page),
    hasTrials && search(page),
    parameters(page),
    hasTrials && { id: "trials", title: "Trials", cards: page.list.view() },
    { id: "setup", title: "Set-up", cards: setup(page) },
  ].filter(Boolean);
  const link = ({ id, title }) => h("a", { href: `#${id}`, key: id }, title);
  const section = ({ id, title, tools, note, cards, onpointerdown }) =>
    h(
      "section",
      { id, key: id, "aria-label": title, onpointerdown },
      h("header", null, h("h2", null, title), h("div", { class: "tools" }, tools)),
      note,
      h("div", { class: "grid" }, cards),
    );
  return [
    h("nav", { class: "sections", "aria-label": "Sections" }, all.map(link)),
    all.map(section),
  ];
}

function selection(page) {
  const byFolds = [outerFolds(page), foldScores(page)];
  if (!page.study.plan) {
    return byFolds.some(Boolean) && { id: "folds", title: "Folds", cards: byFolds };
  }
  const cards = [
    families(page),
    byFolds,
    splits(page),
    survival(page.study, page.final),
    fitsSaved(page),
    scoreCurves(page),
  ];
  return { id: "selection", title: "Model selection", cards };
}

/** What every chart of trials needs to know. */
function chartContext(page, trials, ...key) {
  const feed = page.shown;
  const values = feed.trials.map(lastValue).filter((v) => v !== null);
  const mayBeLog = values.length > 0 && values.every((value) => value > 0);
  const scale = view.choice("scale", mayBeLog ? ["linear", "log"] : ["linear"]);
  return {
    page,
    feed,
    trials,
    best: feed.best,
    mayBeLog,
    scale,
    valueName: valueName(page.study),
    /** For `chart`. A chart that shows something else starts with a new zoom. */
    chartOf: (...name) => ({
      key: JSON.stringify([name, page.search, scale, key]),
      inputs: [feed.trials, feed.curves],
      onpick: (number) => page.visitTrial(number, page.search),
    }),
  };
}

function search(page) {
  const { study, shown: feed } = page;
  const shown = chartContext(page, feed.trials);
  const scales = [
    ["linear", "Linear"],
    ["log", "Log"],
  ];
  const tools = [
    searchPicker(page, "Search", "search", "page"),
    shown.mayBeLog && viewPicker("Values", "scale", scales),
  ];
  const note =
    feed.stride > 1 &&
    notice(
      "",
      `The charts ${offline ? "and the table " : ""}show ${whole(feed.trials.length)} of the ` +
        `${whole(feed.total)} trials: one in ${whole(feed.stride)}, with the best, the latest ` +
        "and those that set a record.",
    );
  const cards = [
    history(shown),
    intermediate(shown),
    timeline(shown),
    !study.plan && survival(study, feed),
    study.counts.complete > 0 && importances(page),
  ];
  return { id: "search", title: "Search", tools, note, cards };
}

function parameters(page) {
  const { plan, spec } = page.study;
  const varying = (space, trials) =>
    dimensionsOf(space ?? {}, trials).filter((dimension) => dimension.varies);
  const tuned = Object.keys(plan?.models ?? {}).filter(
    (name) => varying(plan.models[name].space).length,
  );
  const leader = tuned.filter((name) => name === page.pick?.params.model);
  const family = view.choice("family", [...leader, ...tuned]);
  const tried = page.shown.trials.filter((t) => lastValue(t) !== null || t.state === "failed");
  const trials = tried.filter((trial) => !family || trial.params.model === family);
  const dimensions = varying(family ? plan.models[family].space : spec.space, trials);
  if (!dimensions.length || tried.every((trial) => lastValue(trial) === null)) return null;
  const shown = { ...chartContext(page, trials, family), dimensions, family };
  const options = tuned.map((name) => [name, name]);
  const choose = (chosen) => view.set({ family: chosen, slices: null });
  return {
    id: "parameters",
    title: "Parameters",
    // The section follows the leading family only until its reader starts to explore it.
    onpointerdown: () => tuned.length > 1 && view.set({ family }),
    tools: tuned.length > 1 && picker("Family", options, family, choose),
    cards: [slices(shown), parallel(shown), surface(shown)],
  };
}
