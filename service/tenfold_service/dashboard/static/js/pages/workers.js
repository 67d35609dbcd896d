import { get, serverTime, studyPath } from "../core/api.js";
import { h, mount } from "../core/dom.js";
import { duration, NONE, secondsBetween, whole } from "../core/format.js";
import { poll } from "../core/live.js";
import { badge, blank, statTile, hint } from "../parts/basics.js";
import { message } from "../parts/message.js";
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
    kind: "prose",
    cell: ({ study }) => (study ? h("a", { href: studyPath(study) }, study) : NONE),
  },
  { title: "Host", cell: (worker) => worker.host },
  { title: "Last seen", kind: "tight", cell: lastSeen },
  { title: "Libraries", kind: "prose broad", cell: versionsAndErrors },
];

const AGENT_COLUMNS = [
  { title: "Agent", kind: "tight", cell: (agent) => agent.id },
  { title: "State", cell: agentState },
  { title: "Study", kind: "prose", cell: ({ study }) => h("a", { href: studyPath(study) }, study) },
  { title: "Running", kind: "prose broad", cell: runsOf },
  { title: "Slots", cell: (agent) => whole(agent.slots) },
  { title: "Finished", cell: (agent) => whole(agent.finished) },
  { title: "Failed", cell: (agent) => whole(agent.failed) },
  { title: "Host", cell: (agent) => agent.host },
  { title: "Last seen", kind: "tight", cell: lastSeen },
];

function agentState({ alive, error, running }) {
  return error ? badge("failed", "Stopped") : stateOf({ alive, study: running.length });
}

function runsOf({ study, running, error }) {
  if (error) return hint(message(error.split("\n").slice(0, 2).join(" ")));
  const links = running.map(({ trial, fold, outer, gpu }) => {
    const search = outer === null ? "" : `?search=${outer + 1}`;
    const words = [
      `Trial ${trial}`,
      outer !== null && `outer fold ${outer}`,
      fold !== null && `fold ${fold}`,
      gpu !== null && `GPU ${gpu}`,
    ];
    const href = `${studyPath(study)}/trials/${trial}${search}`;
    return h("div", null, h("a", { href }, words.filter(Boolean).join(", ")));
  });
  return links.length ? h("div", null, ...links) : NONE;
}

function agentsCard(agents) {
  const rows = [...agents.filter((each) => each.alive), ...agents.filter((each) => !each.alive)];
  const content = rows.length
    ? [table({ label: "Agents", columns: AGENT_COLUMNS, rows, key: (agent) => agent.id })]
    : [
        blank("No agent is running. An agent runs your own program for an ask/tell study."),
        h("pre", null, `tenfold agent STUDY --url ${location.origin} -- python train.py --lr {lr}`),
      ];
  return h("div", { class: "card" }, h("header", null, h("h2", null, "Agents")), ...content);
}

function overview({ agents, workers, queued_jobs: queued, running_jobs: running }) {
  const alive = workers.filter((worker) => worker.alive);
  const tile = (...parts) => h("div", { class: "card" }, statTile(...parts));
  const hosts = new Set(alive.map((worker) => worker.host)).size;
  const rows = [...alive, ...workers.filter((worker) => !worker.alive)];
  const key = (worker) => worker.id;
  const list = rows.length ? table({ label: "Workers", columns: COLUMNS, rows, key }) : none();
  return [
    h(
      "div",
      { class: "tiles spaced" },
      tile("Workers alive", whole(alive.length), hosts === 1 ? "on one host" : `on ${hosts} hosts`),
      tile("Jobs running", whole(running), "A job is a bundle of fits"),
      tile("Jobs queued", whole(queued), "More are made as workers free up"),
    ),
    h("section", null, h("div", { class: "card" }, list), agentsCard(agents)),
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

async function everyPage(name) {
  const items = [];
  let page = null;
  do {
    page = await get(`/${name}`, { page_size: 1_000, page_token: page?.next_page_token });
    items.push(...page[name]);
  } while (page.next_page_token);
  return { ...page, [name]: items };
}

poll(async () => {
  status = Object.assign({}, ...(await Promise.all(["workers", "agents"].map(everyPage))));
  return PAUSE_MS;
});
