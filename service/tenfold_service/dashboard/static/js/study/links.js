import { address, offline } from "../core/api.js";
import { h } from "../core/dom.js";
import { range } from "../core/numbers.js";
import { viewPicker } from "../parts/basics.js";
import { searchName } from "./plan.js";

/** Leads to a trial's page or, in an offline report, opens it in a dialog. */
export function trialLink(page, number, search = 0, text = `#${number}`) {
  if (!offline) return h("a", { href: page.trialAddress(number, search) }, text);
  if (search >= offline.searches) return text;
  return h("button", { class: "link", onclick: () => page.visitTrial(number, search) }, text);
}

export function modelAddress(path, trial) {
  return address(`/v1${path}/model`, { trial });
}

/** A menu of a nested study's searches, whose choice is in the address under `name`. */
export function searchPicker(page, label, name, ...resets) {
  const options = range(page.searches).map((search) => [search, searchName(search)]);
  return page.searches > 1 && viewPicker(label, name, options, ...resets);
}
