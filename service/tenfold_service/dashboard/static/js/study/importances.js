import { h } from "../core/dom.js";
import { percent } from "../core/format.js";
import { bars } from "../parts/bars.js";
import { blank, card } from "../parts/basics.js";

const [MIN_SHOWN, MAX_SHOWN] = [5, 10];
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
  const [first] = Object.keys(page.study.objectives ?? {});
  const values = first ? `${first}, the first objective` : "the values";
  const about = `Each parameter's share in explaining ${values}${where}.`;
  return card(
    { title: "Importances", about },
    h("div", { hook }, shares(page.importances, page.study.plan)),
  );
}

function shares(found, plan) {
  if (!found) return blank("Working them out…");
  const sorted = Object.entries(found)
    .filter(([name]) => !(plan && name === "model" && Object.keys(plan.models).length === 1))
    .sort((a, b) => b[1] - a[1]);
  if (!sorted.length) return blank("Too few trials are complete, or their values do not differ.");
  const label = (name) => (plan ? name.replace(/^([^/]+)\/(\1__)?/, "$1: ") : name);
  const row = ([name, share]) => ({ label: label(name), share, text: percent(share) });
  const shown = sorted.filter(([, share], rank) => rank < MIN_SHOWN || share >= 0.005);
  return bars(shown.slice(0, MAX_SHOWN).map(row));
}
