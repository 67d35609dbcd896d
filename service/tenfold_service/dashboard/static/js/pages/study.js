import { pageData } from "../core/api.js";
import { h, mount } from "../core/dom.js";
import { closeButton, dialog } from "../parts/basics.js";
import { Controls } from "../study/controls.js";
import { header } from "../study/header.js";
import { sections } from "../study/sections.js";
import { StudyState } from "../study/state.js";
import { trialCards } from "../study/trial.js";

const page = new StudyState(pageData.study);
const controls = new Controls(page);

function trialDialog(trial) {
  return dialog(
    `Trial ${trial.number}`,
    () => (page.openTrial = null),
    h("div", { class: "tools corner" }, closeButton("Close")),
    trialCards(page.study, trial),
  );
}

mount(() => [
  header(page.study, controls),
  sections(page),
  page.openTrial ? trialDialog(page.openTrial) : controls.dialog(),
]);
page.start();
