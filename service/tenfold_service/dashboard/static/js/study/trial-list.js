// The table of trials. It sorts those that the page holds, or has the server sort a large study.

import { address, offline } from "../core/api.js";
import { h } from "../core/dom.js";
import * as format from "../core/format.js";
import { view } from "../core/view.js";
import { blank, card, TRIAL_STATES, viewChoice, viewPicker } from "../parts/basics.js";
import { Pager } from "../parts/pager.js";
import { table } from "../parts/table.js";
import { searchName } from "./plan.js";
import { columnsOf, MOST_PARAMETERS, parameterCount } from "./trial-columns.js";

const SERVER_ORDERS = ["number", "value", "finished_at"];
const STATES = [["", "All"], ...TRIAL_STATES.map((state) => [state, format.capitalized(state)])];

export class TrialList {
  #page;
  #pages = new Pager("page", 25);
  #fetched = { asked: null, trials: [] };

  constructor(page) {
    this.#page = page;
  }

  /** Whether some parameters may have no column, so that the table must know which matter. */
  get hidesParameters() {
    return parameterCount(this.#page.study) > MOST_PARAMETERS;
  }

  get #isRemote() {
    return !offline && this.#page.shown.stride > 1;
  }

  /** The order that the address asks for, if it is by one of `names`. Otherwise the best first. */
  #order(names) {
    const best = this.#page.study.direction === "maximize" ? "-value" : "value";
    return view.choice("order_by", [best, ...names.flatMap((name) => [name, `-${name}`])]);
  }

  #filters() {
    return { search: this.#page.search, state: viewChoice("state", STATES) };
  }

  async read() {
    if (!this.#isRemote) return;
    const { path, shown, study } = this.#page;
    const query = { ...this.#filters(), order_by: this.#order(SERVER_ORDERS) };
    // A study counts the states of its final search only.
    const inState = query.search ? null : study.counts[query.state];
    this.#pages.total = query.state ? inState : shown.total;
    const asked = JSON.stringify([query, this.#pages.number, shown.revision]);
    if (asked === this.#fetched.asked) return;
    this.#fetched = { asked, trials: (await this.#pages.read(`${path}/trials`, query)).trials };
  }

  #heldRows(columns, order) {
    const sign = order.startsWith("-") ? -1 : 1;
    const { sortKey } = columns.find((column) => column.order === order.replace(/^-/, ""));
    const { state } = this.#filters();
    const rows = this.#page.shown.trials.filter((trial) => !state || trial.state === state);
    // By value, a trial that breaks a constraint must not head the table.
    const last = (trial) => Number(/^-?value$/.test(order) && trial.feasible === false);
    rows.sort((a, b) => last(a) - last(b) || compare(sortKey(a), sortKey(b), sign));
    return this.#pages.slice(rows);
  }

  view() {
    const page = this.#page;
    const all = columnsOf(page, view.get("columns") === "all");
    const orders = this.#isRemote ? SERVER_ORDERS : all.map((column) => column.order);
    const order = this.#order(orders);
    const rows = this.#isRemote ? this.#fetched.trials : this.#heldRows(all, order);
    const columns = all.map((column) => ({
      ...column,
      order: orders.includes(column.order) && column.order,
      cell: column.cellsOf(rows),
    }));
    const chosen = new Set([page.pick, ...(page.result?.front ?? [])].map((each) => each?.trial));
    const isChosen = (trial) => trial.search === 0 && chosen.has(trial.number);
    const title = page.search ? `Trials ${searchName(page.search).toLowerCase()}` : "All trials";
    const about =
      page.search > 0 && "They serve the estimate, and saw only that fold's training rows.";
    return card(
      { title, about, wide: true, tools: this.#tools() },
      table({
        label: "Trials",
        columns,
        rows,
        key: (trial) => trial.number,
        rowClass: (trial) => (isChosen(trial) ? "chosen" : null),
        sorting: { order, choose: (next) => view.set({ order_by: next, page: null }) },
      }),
      !rows.length &&
        blank(page.shown.revision === null ? "Loading…" : "There are no such trials."),
      this.#pages.view(),
    );
  }

  #tools() {
    const exportAs = (type, text) => {
      const href = address(`/v1${this.#page.path}/export`, { format: type, ...this.#filters() });
      return h("a", { class: "button", href, download: true }, text);
    };
    const extents = [
      ["", `The ${MOST_PARAMETERS} that matter most`],
      ["all", `All ${parameterCount(this.#page.study)}`],
    ];
    return [
      this.hidesParameters && viewPicker("Parameters", "columns", extents),
      viewPicker("State", "state", STATES, "page"),
      !offline && [exportAs("csv", "Export CSV"), exportAs("parquet", "Parquet")],
    ];
  }
}

/** Orders two sort keys. Missing ones come last in either direction. */
function compare(a, b, sign) {
  const [lacksA, lacksB] = [a, b].map((key) => key === null || key === undefined);
  if (lacksA || lacksB) return lacksA - lacksB;
  return sign * (a < b ? -1 : a > b ? 1 : 0);
}
