import { h } from "../core/dom.js";
import { percent } from "../core/format.js";
import { bars } from "../parts/bars.js";
import { blank, card } from "../parts/basics.js";

const MOST_SHOWN = 10;
const watched = new WeakSet();

export function importances(page) {
  const hook = (element) => {
    if (watched.has(element)) return;
    watched.add(element);
    new IntersectionObserver((entries) => {
      page.importancesInView = entries.at(-1).isIntersecting;
      if (page.importancesInView && page.final.stride > 1) page.wake();
    }).observe(element);
  };
  const where = page.searches > 1 ? ", in the search on all rows" : "";
  const about = `Each parameter's share in explaining the values${where}.`;
  return card({ title: "Importances", about }, h("div", { hook }, shares(page.importances)));
}

function shares(found) {
  if (!found) return blank("Working them out…");
  const sorted = Object.entries(found).sort((a, b) => b[1] - a[1]);
  if (!sorted.length) return blank("These need a few complete trials whose values differ.");
  const row = ([label, share]) => ({ label, share: share / sorted[0][1], text: percent(share) });
  return bars(sorted.slice(0, MOST_SHOWN).map(row));
}
