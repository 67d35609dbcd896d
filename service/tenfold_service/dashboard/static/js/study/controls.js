// The buttons that change a study, for its owner, its editors and admins.

import { Action } from "../core/action.js";
import { address, get, mayChange, owns, send } from "../core/api.js";
import { h } from "../core/dom.js";
import { formDialog, isOpen, notice } from "../parts/basics.js";
import { formMessage } from "../parts/message.js";
import { budgetFields, limitsOf, raisedLimits } from "./budget.js";
import { sharingChanges, sharingFields } from "./sharing.js";

export class Controls {
  #page;
  #action = new Action();
  /** Gives the dialog that is open, if one is. */
  #asking = null;

  constructor(page) {
    this.#page = page;
  }

  buttons() {
    const { study } = this.#page;
    if (!mayChange(study)) return null;
    const { state } = study;
    const verb = state === "running" ? "pause" : "resume";
    const toggleText = { running: "Pause", paused: "Resume", failed: study.plan && "Try again" };
    const button = (key, text, onclick) => h("button", { key, onclick }, text);
    // The second half of a double click would undo the first.
    const toggle = (event) => event.detail < 2 && this.#do("POST", `/${verb}`);
    const hasBudget = state !== "cancelled" && limitsOf(study).length > 0;
    const canRetry = state !== "cancelled" && this.#page.hasFailures;
    const opener = (text, ask) =>
      button(text, text, () => {
        this.#action.error = null;
        this.#asking = ask;
      });
    return h(
      "div",
      { class: "tools" },
      opener(owns(study) ? "Edit and share" : "Edit", () => this.#editDialog(study)),
      canRetry && opener("Retry failed trials", this.#retryDialog),
      toggleText[state] && button("toggle", toggleText[state], toggle),
      hasBudget && opener("Raise the budget", () => this.#budgetDialog(study)),
      isOpen(study)
        ? opener("Cancel", this.#cancelDialog)
        : owns(study) && opener("Delete", this.#deleteDialog),
    );
  }

  errorNotice() {
    return !this.#asking && this.#refusal();
  }

  dialog() {
    return this.#asking?.();
  }

  #refusal() {
    return this.#action.error && notice("bad", formMessage(this.#action.error));
  }

  /**
   * Sends a command, with the body that `prepare` gives, if any. The id keeps a stale page from
   * acting on a newer study of the same name.
   */
  #do(method, path, prepare, query = {}) {
    const meant = { ...query, study_id: this.#page.study.id };
    return this.#action.run(async () => {
      await send(method, address(this.#page.path + path, meant), await prepare?.());
      if (method === "DELETE") location.assign("/");
      else this.#page.wake();
    });
  }

  #form(form, ...body) {
    const onclose = () => (this.#asking = this.#action.error = null);
    return formDialog({ ...form, onclose }, body, this.#refusal());
  }

  #cancelDialog = () =>
    this.#form(
      {
        title: "Cancel this study?",
        submit: "Cancel the study",
        kind: "danger",
        act: () => this.#do("POST", "/cancel"),
      },
      h("p", null, "Its trials stop, and it cannot be resumed. Its history stays."),
    );

  #deleteDialog = () =>
    this.#form(
      {
        title: "Delete this study?",
        submit: "Delete the study",
        kind: "danger",
        act: () => this.#do("DELETE", "", undefined, { keep_dataset: true }),
      },
      h("p", null, "Its trials and models are gone for good. Uploaded tables stay."),
    );

  #retryDialog = () =>
    this.#form(
      {
        title: "Run the failed trials again?",
        submit: "Retry them",
        kind: "primary",
        act: () => this.#do("POST", "/resume", () => ({ retry_failed: true })),
      },
      h("p", null, "Each keeps its number, and takes no further budget. Voided ones stay void. The study resumes."),
    );

  /** `study` is as it was when the dialog opened, so that no update overwrites what is typed. */
  #editDialog(study) {
    const act = (form) => this.#do("PATCH", "", () => sharingChanges(form, study));
    const form = { title: "Edit this study", submit: "Save", kind: "primary", act };
    return this.#form(form, sharingFields(study));
  }

  #budgetDialog(study) {
    const change = async (form) => ({
      budget: raisedLimits(form, study, await get(this.#page.path)),
    });
    const act = (form) => this.#do("PATCH", "", () => change(form));
    const form = { title: "Raise the budget", submit: "Save", kind: "primary", act };
    return this.#form(form, budgetFields(study));
  }
}
