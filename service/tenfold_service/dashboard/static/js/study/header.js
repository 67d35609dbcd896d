// The top of a study's page: what it is, how far it has come, and what holds it up.

import { offline } from "../core/api.js";
import { h } from "../core/dom.js";
import { duration, dateTime, secondsBetween } from "../core/format.js";
import { badge, countsText, isOpen, kindText, notice, progress, tagList } from "../parts/basics.js";
import { message } from "../parts/message.js";

export function header(study, controls) {
  const took = secondsBetween(study.created_at, study.finished_at);
  const details = [
    kindText(study),
    countsText(study),
    `Owned by ${study.owner}`,
    study.editors.length > 0 && `Editors: ${study.editors.join(", ")}`,
    `Started ${dateTime(study.created_at)}`,
    took !== null && `Ended after ${duration(took)}`,
    offline && `Saved ${dateTime(offline.at)}`,
  ];
  return h(
    "header",
    { class: "heading" },
    h(
      "div",
      { class: "title" },
      h("h1", null, study.name),
      h("span", { role: "status" }, badge(study.state)),
      isOpen(study) && progress(study),
      controls.buttons(),
    ),
    study.description && h("p", { class: "description" }, study.description),
    tagList(study),
    h(
      "ul",
      { class: "details" },
      details.filter(Boolean).map((text) => h("li", null, text)),
    ),
    study.state === "failed" && notice("bad", message(study.reason)),
    study.notice && notice("warn", message(study.notice)),
    controls.errorNotice(),
  );
}
