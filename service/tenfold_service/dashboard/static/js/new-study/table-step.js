// The first step of a new study: a table, uploaded now or before, and how it was read.

import { Action } from "../core/action.js";
import { address, get, send } from "../core/api.js";
import { h } from "../core/dom.js";
import { plural } from "../core/format.js";
import { card, field, hint, menu, notice } from "../parts/basics.js";

const READ_OPTIONS = [
  ["encoding", "Encoding", "utf-8"],
  ["separator", "Separator", "Worked out"],
  ["header", "Header line", "Worked out; 0 for none"],
  ["sheet", "Sheet", "Worked out"],
];
const CHOICES = [
  ["decimal", "Decimal mark", [".", ","]],
  ["dates", "Dates", ["day-first", "month-first"]],
];

export class TableStep {
  /** The table that is chosen, as the API describes it. */
  dataset = null;
  #earlier = [];
  #file = null;
  #options = {};
  #upload = new Action();
  #onchange;

  constructor(onchange) {
    this.#onchange = onchange;
  }

  async readEarlier() {
    this.#earlier = (await get("/datasets", { page_size: 30 })).datasets;
  }

  #choose(dataset) {
    this.dataset = dataset;
    this.#onchange();
  }

  #send() {
    if (!this.#file) return null;
    this.dataset = null;
    const path = address("/datasets", { filename: this.#file.name, ...this.#options });
    return this.#upload.run(async () => this.#choose(await send("POST", path, this.#file)));
  }

  view() {
    const { dataset } = this;
    const { isBusy, error } = this.#upload;
    const onchange = (event) => {
      [this.#file] = event.target.files;
      return this.#send();
    };
    const file = h("input", { type: "file", onchange, disabled: isBusy });
    const size =
      dataset && `${plural(dataset.rows, "row")}, ${plural(dataset.columns.length, "column")}`;
    return card(
      { title: "1. The table" },
      h(
        "div",
        { class: "fields" },
        field("Upload a file", file, "CSV, TSV, Parquet or Excel, with a row for each case."),
        this.#earlier.length > 0 && field("Or use an earlier one", this.#earlierMenu()),
      ),
      this.#file && this.#readOptions(),
      h(
        "div",
        { role: "status", key: "status" },
        isBusy && hint("Reading the table…"),
        dataset && notice("", [`${dataset.filename}: ${size}.`, ...dataset.notes].join(" ")),
      ),
      error && notice("bad", error),
    );
  }

  #earlierMenu() {
    const options = this.#earlier.map((d) => [d.id, `${d.filename} (${plural(d.rows, "row")})`]);
    const choose = (id) => {
      this.#file = this.#upload.error = null;
      this.#choose(this.#earlier.find((dataset) => dataset.id === id) ?? null);
    };
    const current = this.#file ? "" : (this.dataset?.id ?? "");
    return menu([["", "Choose…"], ...options], current, choose, { disabled: this.#upload.isBusy });
  }

  #readOptions() {
    const set = (name) => (value) => (this.#options[name] = value);
    const text = ([name, label, placeholder]) => {
      const oninput = (event) => set(name)(event.target.value);
      return field(label, h("input", { placeholder, oninput, value: this.#options[name] }));
    };
    const choice = ([name, label, values]) => {
      const options = [["", "Worked out"], ...values.map((value) => [value, value])];
      return field(label, menu(options, this.#options[name] ?? "", set(name)));
    };
    const onsubmit = (event) => {
      event.preventDefault();
      return this.#upload.isBusy ? null : this.#send();
    };
    return h(
      "details",
      { key: "options" },
      h("summary", null, "How to read the file"),
      h(
        "form",
        { onsubmit },
        h("div", { class: "fields" }, READ_OPTIONS.map(text), CHOICES.map(choice)),
        h("div", null, h("button", null, "Read it again")),
      ),
    );
  }
}
