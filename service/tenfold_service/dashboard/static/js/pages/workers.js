import { get, serverTime, studyPath } from "../core/api.js";
import { h, mount } from "../core/dom.js";
import { duration, NONE, secondsBetween, whole } from "../core/format.js";
import { poll } from "../core/live.js";
import { badge, blank, statTile, hint } from "../parts/basics.js";
import { table } from "../parts/table.js";

const PAUSE_MS = 2_000;
let status = null;

function stateOf({ alive, study }) {
  if (!alive) return badge("failed", "Lost");
  return study ? badge("running", "Busy") : badge("queued", "Idle");
}

function lastSeen(worker) {
  const seconds = secondsBetween(worker.last_heartbeat, serverTime());
  return seconds < 10 ? "Just now" : `${duration(seconds)} ago`;
}

const versions = (worker) => Object.entries(worker.versions).map((pair) => pair.join(" "));

function versionsAndErrors(worker) {
  const errors = Object.entries(worker.import_errors).map(
    ([module, error]) => `Cannot import ${module}: ${error}`,
  );
  return hint([versions(worker).join(", "), ...errors].join(". "));
}

const COLUMNS = [
  { title: "Worker", kind: "tight", cell: (worker) => worker.id },
  { title: "State", cell: stateOf },
  {
    title: "Working on",
    cell: ({ study }) => (study ? h("a", { href: studyPath(study) }, study) : NONE),
  },
  { title: "Host", cell: (worker) => worker.host },
  { title: "Last seen", kind: "tight", cell: lastSeen },
  { title: "Libraries", kind: "prose", cell: versionsAndErrors },
];

function overview({ workers, queued_jobs: queued, running_jobs: running }) {
  const alive = workers.filter((worker) => worker.alive);
  const tile = (...parts) => h("div", { class: "card" }, statTile(...parts));
  const hosts = new Set(alive.map((worker) => worker.host)).size;
  const rows = [...alive, ...workers.filter((worker) => !worker.alive)];
  return [
    h(
      "div",
      { class: "tiles spaced" },
      tile("Workers alive", whole(alive.length), hosts === 1 ? "on one host" : `on ${hosts} hosts`),
      tile("Jobs running", whole(running), "A job is a bundle of fits"),
      tile("Jobs queued", whole(queued), "More are made as workers free up"),
    ),
    h(
      "div",
      { class: "card" },
      rows.length ? table({ label: "Workers", columns: COLUMNS, rows, key: (w) => w.id }) : none(),
    ),
  ];
}

function none() {
  return [
    blank("No worker has been seen in the last hour. Cross-validated studies wait for one."),
    hint("Start the server with --workers N or, with Redis, run this on any machine:"),
    h("pre", null, `tenfold worker --url ${location.origin} --redis redis://HOST:6379`),
  ];
}

mount(() => [
  h("header", { class: "heading" }, h("h1", null, "Workers")),
  status ? overview(status) : blank("Loading…"),
]);

poll(async () => {
  const workers = [];
  let page = null;
  do {
    page = await get("/workers", { page_size: 1_000, page_token: page?.next_page_token });
    workers.push(...page.workers);
  } while (page.next_page_token);
  status = { ...page, workers };
  return PAUSE_MS;
});
