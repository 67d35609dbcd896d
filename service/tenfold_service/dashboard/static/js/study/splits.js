// A picture of the splits: a strip for each, with the rows from left to right.

import { h } from "../core/dom.js";
import { plural, whole } from "../core/format.js";
import { blank, card } from "../parts/basics.js";
import { searchPicker } from "./links.js";

const ROLES = { t: "train", v: "test", "-": "unused" };

export function splits(page) {
  const { plan } = page.study;
  const picture = page.splits.get(page.splitsSearch);
  const tools = searchPicker(page, "Inner folds", "splits");
  if (!picture) return card({ title: "The splits", tools }, blank("Loading…"));
  const orders = {
    row: "in the table's order",
    group: `by ${plan.groups}`,
    time: `by ${plan.time}`,
  };
  const key = (role, text) => h("span", null, h("span", { class: `key ${role}` }), text);
  const about =
    `${whole(picture.rows.length)} of the ${whole(plan.rows)} rows, ${orders[picture.order]}. ` +
    "Every candidate meets the same splits.";
  return card(
    { title: "The splits", about, tools },
    h(
      "p",
      { class: "legend" },
      key("train", "Trains"),
      key("test", "Tests"),
      key("unused", "Unused"),
    ),
    picture.outer && loop("Outer", picture.outer),
    loop(picture.outer ? "Inner" : "Fold", picture.inner),
  );
}

function loop(name, { count, splits: shown }) {
  const line = ({ index, train, test, roles }) =>
    h(
      "li",
      null,
      h("span", null, `${name} ${index}`),
      strip(roles),
      h("span", { class: "number" }, `${whole(train)} / ${whole(test)}`),
    );
  return [
    h("ul", { class: "strips", "aria-label": `${name}: training and test rows` }, shown.map(line)),
    count > shown.length &&
      h("p", { class: "hint" }, `${shown.length} of ${plural(count, "split")}.`),
  ];
}

function strip(roles) {
  const runs = [...roles.matchAll(/(.)\1*/g)].map((run) =>
    h("rect", { class: ROLES[run[1]], x: run.index, width: run[0].length, height: 1 }),
  );
  const viewBox = `0 0 ${roles.length} 1`;
  return h("svg", { viewBox, preserveAspectRatio: "none", "aria-hidden": "true" }, runs);
}
