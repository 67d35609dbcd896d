import { h } from "../core/dom.js";

/**
 * A table that scrolls sideways if it must. A column has a `title`, a `cell` function of the row,
 * perhaps a `kind` (its class), and an `order` name if it can be sorted by. `sorting` has the
 * current `order`, with a leading minus if descending, and a function to `choose` another.
 */
export function table({ label, columns, rows, key, sorting, rowClass }) {
  const line = (row) =>
    h(
      "tr",
      { key: key?.(row), class: rowClass?.(row) },
      columns.map((column) => h("td", { class: column.kind }, column.cell(row))),
    );
  return h(
    "div",
    { class: "scroller", role: "region", "aria-label": label, tabindex: 0, key: label },
    h(
      "table",
      null,
      h(
        "thead",
        null,
        h(
          "tr",
          null,
          columns.map((column) => heading(column, sorting)),
        ),
      ),
      h("tbody", null, rows.map(line)),
    ),
  );
}

function heading({ title, kind, order }, sorting) {
  if (!order || !sorting) return h("th", { scope: "col", class: kind }, title);
  const directions = { [order]: "ascending", [`-${order}`]: "descending" };
  const onclick = () => sorting.choose(sorting.order === order ? `-${order}` : order);
  const props = { scope: "col", class: kind, "aria-sort": directions[sorting.order] };
  return h("th", props, h("button", { onclick }, title));
}
