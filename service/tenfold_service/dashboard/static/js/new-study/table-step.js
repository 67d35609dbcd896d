// The first step of a new study: a table, uploaded now or before, and how it was read.

import { Action } from "../core/action.js";
import { address, ApiError, get, send } from "../core/api.js";
import { h } from "../core/dom.js";
import { dateTime, plural } from "../core/format.js";
import { card, field, folded, hint, menu, notice } from "../parts/basics.js";
import { formMessage, READ_FIELDS } from "../parts/message.js";

const PLACEHOLDERS = {
  encoding: "utf-8",
  separator: "Worked out",
  header: "Worked out; 0 for none",
  sheet: "Worked out",
  skip: "Such as 2; 15",
  missing: "Such as -999; unknown",
  text: "Such as zip; phone",
};
const LISTS = ["skip", "missing", "text"];
const CHOICES = {
  decimal: [".", ","],
  dates: ["day-first", "month-first"],
  quote: ["double", "none"],
};

/** The items of a list as it is typed. A backslash keeps a semicolon inside an item. */
const itemsOf = (text) => text.split(/(?<!\\);/).map((each) => each.trim().replaceAll("\\;", ";"));

/** Throws if the file has changed since it was chosen: a browser then refuses to read it. */
async function requireUnchanged(file) {
  try {
    await file.slice(0, 1).arrayBuffer();
  } catch {
    throw new ApiError(0, `${file.name} has changed or moved. Choose it again.`);
  }
}

export class TableStep {
  /** The table that is chosen, as the API describes it. */
  dataset = null;
  /** Its first values. */
  preview = null;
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

  /** Replaces the table with the one that `find` gives, if it gives one. */
  #choose(find) {
    this.dataset = null;
    this.#onchange();
    return this.#upload.run(async () => {
      const dataset = await find();
      this.preview = dataset && (await get(`/datasets/${dataset.id}/preview`));
      this.dataset = dataset;
      this.#onchange();
    });
  }

  #send() {
    const file = this.#file;
    const query = { filename: file?.name, temporary: true, ...this.#options };
    for (const name of LISTS) query[name] = itemsOf(query[name] ?? "");
    return this.#choose(async () => {
      if (!file) return null;
      await requireUnchanged(file);
      return (await send("POST", address("/datasets", query), file)).reply;
    });
  }

  /** A message, with a button for each read option that it suggests. */
  #withOffers(text) {
    return formMessage(text, ({ name, value, text: label }) => {
      if (!this.#file || value === undefined || !(name in READ_FIELDS)) return null;
      const listed = () => [this.#options[name], value.replaceAll(";", "\\;")].filter(Boolean);
      const onclick = () => {
        this.#options[name] = LISTS.includes(name) ? listed().join("; ") : value;
        return this.#send();
      };
      return h("button", { class: "setting", title: "Read it again like this", onclick }, label);
    });
  }

  view() {
    const { dataset } = this;
    const { isBusy, error } = this.#upload;
    const onchange = (event) => {
      [this.#file] = event.target.files;
      this.#options = {};
      return this.#send();
    };
    // A browser reports no change if the same file is chosen again, as it is once it was mended.
    const onclick = (event) => void (event.target.value = "");
    const file = h("input", { type: "file", onchange, onclick, disabled: isBusy });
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
        dataset &&
          notice("", `${dataset.filename}: ${size}. `, this.#withOffers(dataset.notes.join(" "))),
      ),
      error && notice("bad", this.#withOffers(error)),
    );
  }

  #earlierMenu() {
    const text = (d) => `${d.filename} (${plural(d.rows, "row")}, ${dateTime(d.created_at)})`;
    const options = this.#earlier.map((dataset) => [dataset.id, text(dataset)]);
    const choose = (id) => {
      this.#file = null;
      return this.#choose(() => this.#earlier.find((dataset) => dataset.id === id) ?? null);
    };
    const current = this.#file ? "" : (this.dataset?.id ?? "");
    return menu([["", "Choose…"], ...options], current, choose, { disabled: this.#upload.isBusy });
  }

  #readOptions() {
    const set = (name) => (value) => (this.#options[name] = value);
    const text = ([name, placeholder]) => {
      const oninput = (event) => set(name)(event.target.value);
      const input = h("input", { placeholder, oninput, value: this.#options[name] });
      return field(READ_FIELDS[name], input);
    };
    const choice = ([name, values]) => {
      const options = [["", "Worked out"], ...values.map((value) => [value, value])];
      return field(READ_FIELDS[name], menu(options, this.#options[name] ?? "", set(name)));
    };
    const onsubmit = (event) => {
      event.preventDefault();
      return this.#upload.isBusy ? null : this.#send();
    };
    const fields = [Object.entries(PLACEHOLDERS).map(text), Object.entries(CHOICES).map(choice)];
    return folded(
      "How to read the file",
      h(
        "form",
        { onsubmit },
        h("div", { class: "fields" }, fields),
        h("div", null, h("button", null, "Read it again")),
      ),
    );
  }
}
