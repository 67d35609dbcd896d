// The question that the server asks when a table's rows are not independent.

import { h } from "../core/dom.js";
import { card, field, menu } from "../parts/basics.js";
import { formMessage } from "../parts/message.js";

const QUESTIONS = {
  groups: {
    label: "The model is for",
    named: (column) => `New ones: keep each ${column} in one fold`,
    none: "Further rows of the same ones: shuffle the rows",
  },
  time: {
    label: "The model predicts",
    named: (column) => `Later rows: test in the order of ${column}`,
    none: "Rows from the same period: shuffle the rows",
  },
};

/** A menu for each of the server's `signs`, which sets `groups` or `time` in the draft. */
export function dependenceCard(signs, draft) {
  const question = ({ role, column, none, reason }) => {
    const words = QUESTIONS[role];
    const options = [
      ["", "Choose…"],
      [column, words.named(column)],
      [none, words.none],
    ];
    const current = options.some(([value]) => value === draft.values[role]) && draft.values[role];
    const choose = (value) => (draft.values[role] = value);
    return field(words.label, menu(options, current || "", choose), formMessage(reason));
  };
  return card(
    {
      title: "The rows are not independent",
      about: "Shuffled folds would give too good a score. Choose how to split, and start again.",
    },
    h("div", { role: "alert" }, signs.map(question)),
  );
}
