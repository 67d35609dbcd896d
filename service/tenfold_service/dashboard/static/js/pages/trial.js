import { Action } from "../core/action.js";
import { address, ApiError, get, pageData, mayChange, send, studyPath } from "../core/api.js";
import { h, mount } from "../core/dom.js";
import { poll } from "../core/live.js";
import { wayBack } from "../core/view.js";
import { field, formDialog, notice } from "../parts/basics.js";
import { formMessage } from "../parts/message.js";
import { modelAddress } from "../study/links.js";
import { hasTable } from "../study/plan.js";
import { trialCards } from "../study/trial.js";

const PAUSE_MS = 1_500;

const { study } = pageData;
const path = studyPath(study.name);
const fitting = new Action();
const voiding = new Action();
let { trial } = pageData;
let asksToVoid = false;

async function fitAndDownload() {
  const refit = address(`${path}/model`, { study_id: study.id });
  for (;;) {
    const { state, error } = (await send("POST", refit, { trial: trial.number })).reply;
    if (state === "failed") throw new ApiError(409, `There is no model to download: ${error}`);
    if (state === "ready") return location.assign(modelAddress(path, trial.number));
    await new Promise((resolve) => setTimeout(resolve, PAUSE_MS));
  }
}

function buttons() {
  const canRefit = hasTable(study) && !trial.search && trial.state === "complete";
  const canVoid = !study.plan?.search_cv && ["complete", "pruned"].includes(trial.state);
  const text = fitting.isBusy ? "Waiting for a worker to fit it…" : "Fit on all rows and download";
  return h(
    "div",
    { class: "tools" },
    canRefit && h("button", { onclick: () => fitting.run(fitAndDownload) }, text),
    canVoid && h("button", { onclick: () => (asksToVoid = true) }, "Void this result"),
  );
}

function voidDialog() {
  const query = { search: trial.search, study_id: study.id };
  const act = (form) =>
    voiding.run(async () => {
      const target = address(`${path}/trials/${trial.number}/void`, query);
      trial = (await send("POST", target, Object.fromEntries(form))).reply;
    });
  const onclose = () => (asksToVoid = voiding.error = null);
  return formDialog(
    { title: "Void this result?", submit: "Void it", kind: "danger", act, onclose },
    h("p", null, "It stays in the history, but never counts again. This cannot be undone."),
    field("What was wrong with it", h("input", { name: "reason", required: true })),
    voiding.error && notice("bad", formMessage(voiding.error)),
  );
}

mount(() => [
  h(
    "header",
    { class: "heading" },
    h("p", { class: "hint" }, h("a", { href: `${wayBack(path)}#trials` }, `← ${study.name}`)),
    h(
      "div",
      { class: "title" },
      h("h1", null, `Trial ${trial.number}`),
      mayChange(study) && buttons(),
    ),
    fitting.error && notice("bad", fitting.error),
  ),
  trialCards(study, trial),
  asksToVoid && voidDialog(),
]);

poll(async () => {
  const isOpen = ({ state }) => state === "queued" || state === "running";
  const isPending = () => [trial, ...trial.runs].some(isOpen);
  if (isPending()) trial = await get(`${path}/trials/${trial.number}`, { search: trial.search });
  return isPending() ? PAUSE_MS : null;
});
