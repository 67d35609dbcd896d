// The list of studies.

import { address, isMember, pageData, studyPath } from "../core/api.js";
import { h, mount } from "../core/dom.js";
import { capitalized, dateTime, scoreFormat, whole } from "../core/format.js";
import { poll } from "../core/live.js";
import { view } from "../core/view.js";
import { badge, blank, hint, kindText, notice, progress, trialCount } from "../parts/basics.js";
import { tagList, viewChoice, viewPicker } from "../parts/basics.js";
import { Pager } from "../parts/pager.js";
import { table } from "../parts/table.js";

const STATES = ["running", "paused", "complete", "failed", "cancelled"];
const KINDS = [
  ["cross_validated", "Cross-validated"],
  ["ask_tell", "Ask/tell"],
];
const ORDERS = ["created_at", "name", "state", "progress", "best_value", "owner"];
const [BUSY_MS, IDLE_MS] = [2_000, 15_000];
const MAX_SEARCH = 500;

const pages = new Pager("page", 100);
const owners = new Set([...pageData.choices.owners, ...view.all("owner")]);
const tags = new Set([...pageData.choices.tags, ...view.all("tag")]);
let studies = location.search ? null : pageData.newest.studies;
let hasStudies = pageData.newest.studies.length > 0;

/** The menus that filter the list, as [label, name in the query, options]. */
function menus() {
  const sorted = (names) => [...names].sort(new Intl.Collator().compare);
  const among = (values, text = String) => values.map((value) => [value, text(value)]);
  return [
    ["State", "state", among(STATES, capitalized)],
    ["Kind", "kind", KINDS],
    ["Owner", "owner", among(sorted(owners))],
    ...(tags.size ? [["Tag", "tag", among(sorted(tags))]] : []),
  ].map(([label, name, options]) => [label, name, [["", "All"], ...options]]);
}

/** What the address asks for, without the values that the server would refuse. */
function filters() {
  return {
    ...Object.fromEntries(menus().map(([, name, options]) => [name, viewChoice(name, options)])),
    search: view.get("search").slice(0, MAX_SEARCH),
    order_by: view.choice("order_by", ["", ...ORDERS.flatMap((order) => [order, `-${order}`])]),
  };
}

function unknownFilters() {
  const unknown = Object.entries(filters()).filter(([name, value]) => !value && view.get(name));
  const ignored = ([name]) => `There is no ${name} “${view.get(name)}”, so that is ignored.`;
  return unknown.map((filter) => notice("warn", ignored(filter)));
}

function checkbox({ name }) {
  const ticked = view.all("tick");
  const others = ticked.filter((other) => other !== name);
  return h("input", {
    type: "checkbox",
    "aria-label": `Compare ${name}`,
    checked: ticked.includes(name),
    onchange: ({ target }) => view.set({ tick: target.checked ? [...others, name] : others }),
  });
}

function nameCell(study) {
  const { name, description } = study;
  return [
    h("a", { class: "strong", href: studyPath(name) }, name),
    description && h("span", { class: "clipped long hint", title: description }, description),
    tagList(study),
  ];
}

function bestCell({ best_value: value, metric, direction, objectives }, scoreText) {
  if (objectives) {
    const names = Object.keys(objectives).join(", ");
    return ["Several objectives", h("span", { class: "clipped hint", title: names }, names)];
  }
  const goal = metric ?? (direction === "maximize" ? "highest" : "lowest");
  return [scoreText(value), value !== null && h("span", { class: "clipped hint" }, goal)];
}

const columns = (scoreText) => [
  { title: h("span", { class: "unseen" }, "Compare"), kind: "check", cell: checkbox },
  { title: "Name", order: "name", kind: "name", cell: nameCell },
  { title: "State", order: "state", cell: (study) => badge(study.state) },
  { title: "Progress", order: "progress", kind: "tight", cell: progress },
  { title: "Best value", order: "best_value", kind: "number", cell: (s) => bestCell(s, scoreText) },
  { title: "Trials", kind: "number", cell: (study) => whole(trialCount(study)) },
  { title: "Kind", kind: "tight", cell: kindText },
  { title: "Owner", order: "owner", kind: "owner", cell: (study) => study.owner },
  { title: "Started", order: "created_at", kind: "tight", cell: (s) => dateTime(s.created_at) },
];

function filterBar() {
  return h(
    "div",
    { class: "filters", role: "search" },
    h("input", {
      type: "search",
      placeholder: "Search names and descriptions",
      "aria-label": "Search studies",
      maxlength: MAX_SEARCH,
      value: filters().search,
      oninput: (event) => view.set({ search: event.target.value, page: null }),
    }),
    menus().map((menu) => viewPicker(...menu, "page")),
  );
}

function welcome() {
  return h(
    "div",
    { class: "card lone" },
    h("h2", null, "No studies yet"),
    h("p", null, "Give Tenfold a table, and it finds a model and tells you how good it really is."),
    isMember && h("a", { class: "button primary", href: "/new" }, "Start from a table"),
    hint("Or, from a terminal:"),
    h("pre", null, `tenfold run table.csv --target COLUMN \\\n  --url ${location.origin}`),
  );
}

function list() {
  const sorting = {
    order: filters().order_by || "-created_at",
    choose: (order) => view.set({ order_by: order, page: null }),
  };
  const rows = studies ?? [];
  const scoreText = scoreFormat(rows.map((study) => study.best_value));
  return h(
    "div",
    { class: "card", key: "list" },
    filterBar(),
    unknownFilters(),
    table({ label: "Studies", columns: columns(scoreText), rows, key: (s) => s.name, sorting }),
    !rows.length && blank(studies ? "No study matches." : "Loading…"),
    pages.view(),
  );
}

function tools() {
  const ticked = view.all("tick");
  const compare = {
    disabled: ticked.length < 2,
    title: "Tick two or more studies",
    onclick: () => location.assign(address("/compare", { study: ticked })),
  };
  return h(
    "div",
    { class: "tools" },
    h("button", compare, ticked.length > 1 ? `Compare ${ticked.length}` : "Compare"),
    isMember && h("a", { class: "button primary", href: "/new" }, "New study"),
  );
}

mount(() => [
  h(
    "header",
    { class: "heading" },
    h("div", { class: "title" }, h("h1", null, "Studies"), hasStudies && tools()),
  ),
  hasStudies ? list() : welcome(),
]);

poll(async () => {
  const reply = await pages.read("/studies", filters()).catch((error) => {
    if (error.status === 422) studies = [];
    throw error;
  });
  ({ studies, total: pages.total } = reply);
  for (const study of studies) owners.add(study.owner);
  for (const tag of studies.flatMap((study) => study.tags)) tags.add(tag);
  hasStudies ||= studies.length > 0;
  return studies.some((study) => study.state === "running") ? BUSY_MS : IDLE_MS;
});
