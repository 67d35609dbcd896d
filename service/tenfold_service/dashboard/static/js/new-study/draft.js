// What has been entered for a new study, and the spec that comes of it.

import { commaList } from "../core/format.js";

export const ROLES = ["target", "groups", "time", "weights"];

export class Draft {
  /** As typed, by the name of the field. What is missing or empty is left to the server. */
  values = {};
  dropped = new Set();
  /** What `groups` or `time` holds to say that there is no such column. It is no column's name. */
  noColumn = "none";

  /** Adapts to a new table: clears columns that it lacks, and "no groups" and "no order". */
  fitTo(dataset) {
    const names = new Set(dataset.columns.map((column) => column.name));
    for (const role of ROLES) {
      const value = this.values[role];
      if (value === this.noColumn || !names.has(value)) delete this.values[role];
    }
    const taken = new Set([...names].map((name) => name.replaceAll("_", " ").trim().toLowerCase()));
    this.noColumn = "none";
    while (taken.has(this.noColumn)) this.noColumn = `(${this.noColumn})`;
    this.dropped = new Set([...this.dropped].filter((name) => names.has(name)));
  }

  roleOf(column) {
    return ROLES.find((role) => this.values[role] === column);
  }

  spec(dataset) {
    const given = (...names) =>
      Object.fromEntries(names.filter((n) => this.values[n]).map((n) => [n, this.values[n]]));
    const { trials, minutes, folds, nested } = this.values;
    const costs = Object.entries(given("false_negative", "false_positive"));
    return {
      ...given("name", "description", "metric", "select"),
      tags: commaList(this.values.tags ?? ""),
      editors: commaList(this.values.editors ?? ""),
      data: {
        dataset: dataset.id,
        ...given(...ROLES, "task"),
        ...(this.values.positive && { positive: this.#positive(dataset) }),
        drop: [...this.dropped].filter((name) => !this.roleOf(name)),
      },
      budget: { trials: trials ? Number(trials) : null, seconds: minutes ? minutes * 60 : null },
      ...(costs.length > 0 && { costs: Object.fromEntries(costs.map(([n, c]) => [n, Number(c)])) }),
      ...(folds && { cv: { folds: Number(folds) } }),
      ...(nested && { outer_cv: nested }),
      ...(this.values.curves && {
        curves: this.values.curves.split(" ").filter((c) => c !== "none"),
      }),
    };
  }

  #positive(dataset) {
    const text = this.values.positive;
    const { type } = dataset.columns.find((column) => column.name === this.values.target);
    if (type === "boolean" && /^(true|false)$/i.test(text)) return text.toLowerCase() === "true";
    return type === "number" && Number.isFinite(Number(text)) ? Number(text) : text;
  }
}
