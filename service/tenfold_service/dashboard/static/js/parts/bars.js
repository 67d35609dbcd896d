// Bars and intervals, as plain elements. Their numbers stand beside them as text.

import { h } from "../core/dom.js";
import { share } from "../core/numbers.js";

const along = (fraction) => `${100 * Math.min(1, Math.max(0, fraction))}%`;

/** Each row has a `label`, a `share` from 0 to 1, the `text` of its value, and may be `muted`. */
export function bars(rows) {
  const bar = (row) =>
    h(
      "li",
      { class: row.muted ? "muted" : null },
      h("span", { class: "name" }, row.label),
      h("span", { class: "track" }, h("span", { style: { width: along(row.share) } })),
      h("span", { class: "number" }, row.text),
    );
  return h("ul", { class: "bars" }, rows.map(bar));
}

/** A value and its interval on a line that spans `domain`, with a `rule` or `rival` to judge by. */
export function interval({ value, low, high }, domain, { rule, rival } = {}) {
  const at = (kind, point) =>
    h("span", { class: kind, style: { left: along(share(point, domain)) } });
  const span = () => ({ left: along(share(low, domain)), right: along(1 - share(high, domain)) });
  return h(
    "span",
    { class: "interval", "aria-hidden": "true" },
    rule !== undefined && at("rule", rule),
    typeof low === "number" && h("span", { class: "span", style: span() }),
    rival !== undefined && at("rival", rival),
    at(value < domain[0] ? "beyond" : "point", value),
  );
}
