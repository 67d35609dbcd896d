// How a study was set up, and what was decided for its owner.

import { offline, studyPath } from "../core/api.js";
import { h } from "../core/dom.js";
import { plural, whole } from "../core/format.js";
import { shortened } from "../core/labels.js";
import { card, facts } from "../parts/basics.js";
import { message } from "../parts/message.js";
import { table } from "../parts/table.js";
import { valueTexts } from "../plot/dimension.js";
import { hasTable, splitterText } from "./plan.js";

const MAX_PARAMETERS = 200;

export function setup({ study, result }) {
  const { plan, spec } = study;
  const notes = plan ? (result?.notes ?? plan.notes) : [];
  const limits = Object.entries(spec.budget).filter(([, limit]) => limit !== null);
  const versions = Object.entries(study.versions).map((pair) => pair.join(" "));
  const only = { [study.metric ?? "the value"]: study.direction };
  const goals = Object.entries(spec.objectives ?? only);
  const method = facts([
    ["Goal", goals.map(([name, direction]) => `${direction} ${name}`).join(", ")],
    ["Constraints", Object.entries(spec.constraints).map(constraintText).join(", ") || null],
    ...(plan ? dataFacts(plan) : []),
    ["Folds", spec.folds],
    ["Outer folds", spec.outer_folds],
    ["Confirming runs", spec.confirm],
    ["Starts from", spec.start_from.length ? spec.start_from.map(sourceLink) : null],
    ["Sampler", study.sampler],
    ["Pruner", spec.pruner?.type],
    ["Budget", limits.map(([name, limit]) => `${name}: ${limit}`).join(", ") || null],
    ["Seed", String(spec.seed)],
    ["Why it ended", study.state === "failed" ? null : study.reason],
    ["Libraries", versions.join(", ") || null],
  ]);
  return [
    card({ title: "Method" }, method),
    card({ title: "Search space" }, space(study)),
    notes.length > 0 &&
      card(
        { title: "Decided for you", wide: true },
        h(
          "ul",
          { class: "notes" },
          notes.map((note) => h("li", null, message(note))),
        ),
      ),
  ];
}

function sourceLink(name, at) {
  return [at > 0 && ", ", offline ? name : h("a", { href: studyPath(name) }, name)];
}

function constraintText([name, { min, max }]) {
  return [min !== null && `${min} ≤`, name, max !== null && `≤ ${max}`].filter(Boolean).join(" ");
}

function dataFacts(plan) {
  if (!hasTable({ plan }))
    return [
      ["Rows", whole(plan.rows)],
      ["Splits", whole(plan.units[0])],
    ];
  return [
    ["Target", `${plan.target} (${plan.task})`],
    ["Rows", whole(plan.rows)],
    [
      plural(plan.features.length, "feature"),
      shortened(plan.features.slice(0, 99).join(", "), 240),
    ],
    ["Groups", plan.groups],
    ["Time", plan.time],
    ["Weights", plan.weights],
    ["Folds", splitterText(plan.cv)],
    ["Outer folds", splitterText(plan.outer_cv)],
  ];
}

function space({ plan, spec }) {
  const spaces = plan ? Object.entries(plan.models) : [[null, spec]];
  const rows = spaces.flatMap(([family, { space: parameters }]) =>
    Object.entries(parameters ?? {}).map(([name, parameter]) => ({ family, name, parameter })),
  );
  const columns = [
    ...(plan ? [{ title: "Family", cell: (row) => row.family }] : []),
    { title: "Parameter", kind: "prose", cell: (row) => row.name },
    { title: "Values", kind: "prose", cell: (row) => valuesText(row.parameter) },
  ];
  return table({ label: "Search space", columns, rows: rows.slice(0, MAX_PARAMETERS) });
}

function valuesText({ choices, low, high, log, when }) {
  const listed = (values) => shortened(valueTexts(values.slice(0, 99)).join(", "), 600);
  const values = choices ? listed(choices) : valueTexts([low, high]).join(" to ");
  const conditions = Object.entries(when).map(([name, is]) => `if ${name} is ${listed(is)}`);
  return [values, log && "log scale", ...conditions].filter(Boolean).join("; ");
}
