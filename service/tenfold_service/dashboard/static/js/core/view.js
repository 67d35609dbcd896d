// What the reader has chosen to look at: filters, orders, pages, ticks and menus. It lives in the
// page's address, so that Back, a reload and a shared link all show the same thing.

import { offline } from "./api.js";

let query = new URLSearchParams(location.search);

export const view = {
  /** The text under a name; empty if there is none. */
  get: (name) => query.get(name) ?? "",

  all: (name) => [...new Set(query.getAll(name))].filter(Boolean),

  /** The one of `allowed` that the address names, or else the first. */
  choice: (name, allowed) => allowed.find((each) => String(each) === query.get(name)) ?? allowed[0],

  /** Sets values by name. A list repeats its name, and null or empty text removes it. */
  set(changes) {
    const before = String(query);
    for (const [name, values] of Object.entries(changes)) {
      query.delete(name);
      for (const value of [values].flat()) if ((value ?? "") !== "") query.append(name, value);
    }
    query.sort();
    if (String(query) === before) return;
    const url = Object.assign(new URL(location), { search: query });
    if (!offline) history.replaceState(null, "", url);
    dispatchEvent(new Event("viewchange"));
  },
};

// Each link to a section adds an entry to the history, and each entry has a query of its own.
addEventListener("popstate", () => {
  if (offline) return;
  query = new URLSearchParams(location.search);
  dispatchEvent(new Event("viewchange"));
});

/** The address of a page to go back to: as the reader left it, if they came from there. */
export function wayBack(path) {
  const came = new URL(document.referrer || location);
  return came.origin === location.origin && came.pathname === path ? path + came.search : path;
}
