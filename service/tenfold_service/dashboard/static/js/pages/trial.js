import { Action } from "../core/action.js";
import { address, ApiError, get, pageData, mayChange, send, studyPath } from "../core/api.js";
import { h, mount } from "../core/dom.js";
import { poll } from "../core/live.js";
import { wayBack } from "../core/view.js";
import { notice } from "../parts/basics.js";
import { modelAddress } from "../study/links.js";
import { hasTable } from "../study/plan.js";
import { trialCards } from "../study/trial.js";

const PAUSE_MS = 1_500;

const { study } = pageData;
const path = studyPath(study.name);
const fitting = new Action();
let { trial } = pageData;

async function fitAndDownload() {
  const refit = address(`${path}/model`, { study_id: study.id });
  for (;;) {
    const { state, error } = (await send("POST", refit, { trial: trial.number })).reply;
    if (state === "failed") throw new ApiError(409, `There is no model to download: ${error}`);
    if (state === "ready") return location.assign(modelAddress(path, trial.number));
    await new Promise((resolve) => setTimeout(resolve, PAUSE_MS));
  }
}

function modelButton() {
  const canRefit = hasTable(study) && !trial.search && trial.state === "complete";
  if (!canRefit || !mayChange(study)) return null;
  const text = fitting.isBusy ? "Waiting for a worker to fit it…" : "Fit on all rows and download";
  return h(
    "div",
    { class: "tools" },
    h("button", { onclick: () => fitting.run(fitAndDownload) }, text),
  );
}

mount(() => [
  h(
    "header",
    { class: "heading" },
    h("p", { class: "hint" }, h("a", { href: `${wayBack(path)}#trials` }, `← ${study.name}`)),
    h("div", { class: "title" }, h("h1", null, `Trial ${trial.number}`), modelButton()),
    fitting.error && notice("bad", fitting.error),
  ),
  trialCards(study, trial),
]);

poll(async () => {
  const isOpen = ({ state }) => state === "queued" || state === "running";
  const isPending = () => [trial, ...trial.runs].some(isOpen);
  if (isPending()) trial = await get(`${path}/trials/${trial.number}`, { search: trial.search });
  return isPending() ? PAUSE_MS : null;
});
