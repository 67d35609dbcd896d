// The form that raises a study's budget. It offers the limits that the study has, and lowers none.

import { ApiError } from "../core/api.js";
import { h } from "../core/dom.js";
import { plural, whole } from "../core/format.js";
import { field, hint, isOpen, trialCount } from "../parts/basics.js";

/** The limits that can end a study, each with its key in the budget and its current value. */
export function limitsOf(study) {
  const { seconds, failures, plateau } = study.spec.budget;
  const drawn = `${plural(trialCount(study), "trial")} drawn so far.`;
  return [
    { key: "trials", label: "Trials", now: trialLimit(study), help: drawn },
    { key: "seconds", label: "Seconds", now: seconds, help: "Pauses do not count.", step: "any" },
    { key: "failures", label: "Failed trials", now: failures, help: "This many fail the study." },
    {
      key: "plateau",
      label: "Trials without gain",
      now: plateau,
      help: "This many end the study.",
    },
  ].filter((limit) => typeof limit.now === "number");
}

function trialLimit(study) {
  const { trials, seconds } = study.spec.budget;
  const portfolio = study.plan?.portfolio;
  if (!portfolio || trials || seconds) return study.max_trials;
  // With no budget, a study of the default families ends with its portfolio.
  if (!isOpen(study)) return trialCount(study);
  return portfolio.first.length + Object.values(portfolio.follow_ups).flat().length;
}

export function budgetFields(study) {
  // Without its limit, a cross-validated study falls back on a default one, which may be lower.
  const required = !!study.plan;
  const limitField = ({ key, label, now, help, step }) =>
    field(
      label,
      h("input", { type: "number", name: key, value: now, min: now, step, required }),
      `Now ${whole(now)}. ${help}`,
    );
  return [
    limitsOf(study).map(limitField),
    hint(!required && "An empty field lifts its limit. ", "A study with more to do then reopens."),
  ];
}

/** The limits that a form raises above those it `showed`. The `latest` study may have higher. */
export function raisedLimits(form, showed, latest) {
  const current = new Map(limitsOf(latest).map(({ key, now }) => [key, now]));
  const raised = {};
  for (const { key, label, now } of limitsOf(showed)) {
    const value = form.get(key) === "" ? null : Number(form.get(key));
    if (value === now) continue;
    if (value !== null && value < (current.get(key) ?? Infinity)) {
      const change = current.has(key) ? `raised it to ${whole(current.get(key))}` : "lifted it";
      throw new ApiError(409, `${label}: someone has ${change}. Nothing was changed.`);
    }
    raised[key] = value;
  }
  return raised;
}
