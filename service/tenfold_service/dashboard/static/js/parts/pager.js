import { address, get } from "../core/api.js";
import { h } from "../core/dom.js";
import { whole } from "../core/format.js";
import { view } from "../core/view.js";

const LARGEST_REPLY = 1_000;

/** The pages of a list. The number of the one that is shown is in the address, under `name`. */
export class Pager {
  /** How many rows the list has; null if that is not known. */
  total = null;
  #hasMore = false;
  /** The list that the server last sent, and its page tokens by how many rows come before each. */
  #known = { list: null, tokens: null };

  constructor(name, size) {
    Object.assign(this, { name, size });
  }

  get #count() {
    return this.total === null ? Infinity : Math.max(1, Math.ceil(this.total / this.size));
  }

  get number() {
    return Math.min(this.#count, Math.max(1, Number.parseInt(view.get(this.name)) || 1));
  }

  /** The shown page of rows that are all at hand. */
  slice(rows) {
    this.total = rows.length;
    return rows.slice((this.number - 1) * this.size, this.number * this.size);
  }

  /** The shown page of a list that the server holds. It is reached from the nearest known one. */
  async read(path, query) {
    const list = address(path, query);
    if (list !== this.#known.list) this.#known = { list, tokens: new Map([[0, null]]) };
    const { tokens } = this.#known;
    const start = (this.number - 1) * this.size;
    let at = Math.max(...[...tokens.keys()].filter((rows) => rows <= start));
    for (;;) {
      const size = at < start ? Math.min(start - at, LARGEST_REPLY) : this.size;
      const reply = await get(path, { ...query, page_size: size, page_token: tokens.get(at) });
      this.#hasMore = reply.next_page_token !== null;
      if (this.#hasMore) tokens.set(at + size, reply.next_page_token);
      if (at === start) return reply;
      if (!this.#hasMore) break;
      at += size;
    }
    view.set({ [this.name]: null });
    return this.read(path, query);
  }

  view() {
    const { number } = this;
    const hasNext = this.total === null ? this.#hasMore : number < this.#count;
    if (number === 1 && !hasNext) return null;
    // Not `disabled`, which would drop the keyboard's focus on the last page.
    const button = (text, isPossible, to) => {
      const onclick = () => isPossible && view.set({ [this.name]: to > 1 ? to : null });
      return h("button", { onclick, "aria-disabled": String(!isPossible) }, text);
    };
    const count = this.total === null ? "" : ` of ${whole(this.#count)}`;
    return h(
      "nav",
      { class: "pager", "aria-label": "Pages", key: "pager" },
      button("Previous", number > 1, number - 1),
      h("span", null, `Page ${whole(number)}${count}`),
      button("Next", hasNext, number + 1),
    );
  }
}
