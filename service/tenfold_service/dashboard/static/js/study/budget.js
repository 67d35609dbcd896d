// The form that raises a study's budget. It offers the limits that the study has, and lowers none.

import { ApiError } from "../core/api.js";
import { h } from "../core/dom.js";
import { whole } from "../core/format.js";
import { field, hint, isOpen, trialCount } from "../parts/basics.js";

/** The limits that can end a study, each with its key in the budget and its value now. */
export function limitsOf(study) {
  const { seconds, failures, plateau, target } = study.spec.budget;
  const drawn = `Drawn so far: ${whole(trialCount(study))}.`;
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
    {
      key: "target",
      label: "Target",
      now: target,
      help: "A trial that is this good ends the study.",
      step: "any",
      falls: study.direction === "minimize",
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
  const limitField = ({ key, label, now, help, step, falls }) =>
    field(
      label,
      h("input", {
        type: "number",
        name: key,
        value: now,
        [falls ? "max" : "min"]: now,
        step,
        required,
      }),
      `The limit is ${now}. ${help}`,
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
  for (const { key, label, now, falls } of limitsOf(showed)) {
    const value = form.get(key) === "" ? null : Number(form.get(key));
    if (value === now) continue;
    const loosens = falls ? value <= current.get(key) : value >= current.get(key);
    if (value !== null && !loosens) {
      const change = current.has(key) ? `changed it to ${current.get(key)}` : "lifted it";
      throw new ApiError(409, `${label}: someone has ${change}. Nothing was changed.`);
    }
    raised[key] = value;
  }
  return raised;
}
