// The small pieces that pages are made of.

import { address, offline, pageData } from "../core/api.js";
import { h } from "../core/dom.js";
import { capitalized, NONE, percent, plural, whole } from "../core/format.js";
import { view } from "../core/view.js";

/** A state, told by its word and shape as well as its colour. */
export function badge(state, text = capitalized(state)) {
  return h("span", { class: `badge ${state}` }, text);
}

export const hint = (...text) => h("p", { class: "hint" }, text);
export const blank = (...text) => h("p", { class: "blank" }, text);

/** `tone` is "", "warn" or "bad". */
export function notice(tone, ...text) {
  return h("p", { class: `notice ${tone}`, role: tone === "bad" ? "alert" : null }, text);
}

export function card({ title, about, tools, wide }, ...body) {
  return h(
    "article",
    { class: wide ? "card wide" : "card", key: title },
    h("header", null, h("h3", null, title), tools && h("div", { class: "tools" }, tools)),
    about && hint(about),
    body,
  );
}

/** A list of [term, description] pairs, of which those with no description are left out. */
export function facts(pairs, kind = "") {
  const known = pairs.filter(([, description]) => description ?? false);
  const entry = ([term, description]) =>
    h("div", null, h("dt", null, term), h("dd", null, description));
  return h("dl", { class: `facts ${kind}` }, known.map(entry));
}

export function statTile(label, value, note) {
  return h(
    "div",
    { class: "tile" },
    h("span", { class: "label" }, label),
    h("strong", null, value),
    note && h("span", { class: "hint" }, note),
  );
}

/** `options` are [value, text] pairs. */
export function menu(options, current, choose, props = {}) {
  const option = ([value, text]) => h("option", { key: value, value: String(value) }, text);
  const onchange = (event) => choose(options[event.target.selectedIndex][0]);
  return h("select", { value: String(current), onchange, ...props }, options.map(option));
}

export function picker(label, options, current, choose) {
  const control = menu(options, current, choose, { "aria-label": label });
  return h("label", { class: "picker", key: label }, label, control);
}

/** A picker whose choice is in the address, under `name`. A new choice also clears `resets`. */
export function viewPicker(label, name, options, ...resets) {
  const cleared = Object.fromEntries(resets.map((other) => [other, null]));
  const choose = (value) => view.set({ ...cleared, [name]: value });
  return picker(label, options, viewChoice(name, options), choose);
}

/** The value that a `viewPicker` has. */
export const viewChoice = (name, options) => view.choice(name, [...new Map(options).keys()]);

/** A panel that opens on a click, and by itself when a form objects to one of its fields. */
export function folded(title, ...body) {
  const hook = (element) => element.addEventListener("invalid", unfold, true);
  return h("details", { key: title, hook }, h("summary", null, title), body);
}

const unfold = (event) => (event.currentTarget.open = true);

export function field(label, control, help) {
  const labelled = h("label", { class: "field" }, label, control);
  return h("div", { key: label }, labelled, help && hint(help));
}

export const TRIAL_STATES = ["complete", "pruned", "failed", "running", "queued"];
export const isOpen = ({ state }) => state === "running" || state === "paused";
export const trialCount = ({ counts }) => Object.values(counts).reduce((a, b) => a + b, 0);

export function progress(study) {
  if (study.state === "failed" || study.state === "cancelled") return NONE;
  if (study.progress === null) return h("span", { class: "hint" }, "Open-ended");
  return h(
    "span",
    { class: "progress" },
    h("progress", { max: 1, value: study.progress, "aria-label": `Progress of ${study.name}` }),
    percent(study.progress),
  );
}

/** A study's tags. Each leads to the studies that have it, for a reader who may list those. */
export function tagList({ tags }) {
  const href = (tag) => !offline && !pageData.me.study && address("/", { tag });
  const chip = (tag) => h(href(tag) ? "a" : "span", { class: "tag", href: href(tag) }, tag);
  return tags.length > 0 && h("span", { class: "tags" }, tags.map(chip));
}

export function countsText(study) {
  const { counts } = study;
  const parts = TRIAL_STATES.filter((s) => counts[s]).map((s) => `${whole(counts[s])} ${s}`);
  return plural(trialCount(study), "trial") + (parts.length ? `: ${parts.join(", ")}` : "");
}

export function kindText(study) {
  if (study.kind === "ask_tell") return "Ask/tell";
  return study.plan?.outer_cv ? "Nested cross-validation" : "Cross-validated";
}

/** A modal dialog, open for as long as it is drawn. */
export function dialog(title, onclose, ...body) {
  const hook = (element) => {
    if (!element.dataset.opened) element.showModal();
    element.dataset.opened = "yes";
  };
  const props = { key: "dialog", "aria-label": title, onclose, hook };
  return h("dialog", props, h("h2", null, title), body);
}

/** A dialog with a form. `act` gets what was entered, and says whether the dialog may close. */
export function formDialog({ title, submit, kind, act, onclose }, ...body) {
  const onsubmit = async (event) => {
    event.preventDefault();
    if (await act(new FormData(event.target))) event.target.closest("dialog")?.close();
  };
  const buttons = [closeButton("Go back"), h("button", { class: kind }, submit)];
  return dialog(
    title,
    onclose,
    h("form", { onsubmit }, body, h("div", { class: "tools" }, buttons)),
  );
}

export function closeButton(text) {
  const onclick = (event) => event.target.closest("dialog").close();
  return h("button", { type: "button", onclick }, text);
}
