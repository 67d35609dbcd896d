// Starts a cross-validated study of the default families on a table.

import { Action } from "../core/action.js";
import { pageData, send, studyPath } from "../core/api.js";
import { h, mount } from "../core/dom.js";
import { capitalized, whole } from "../core/format.js";
import { poll } from "../core/live.js";
import { dependenceCard } from "../new-study/dependence.js";
import { Draft } from "../new-study/draft.js";
import { TableStep } from "../new-study/table-step.js";
import { badge, card, field, folded, hint, menu, notice } from "../parts/basics.js";
import { formMessage, OPTIONS, STUDY_FIELDS as LABELS } from "../parts/message.js";
import { table } from "../parts/table.js";

const COMMON_METRICS = [
  "roc_auc",
  "average_precision",
  "neg_log_loss",
  "accuracy",
  "balanced_accuracy",
  "f1_macro",
  "r2",
  "neg_root_mean_squared_error",
  "neg_mean_absolute_error",
];
const AUTOMATIC = ["", "Automatic"];
const TASKS = [AUTOMATIC, ["classification", "Classification"], ["regression", "Regression"]];
const CURVES = [
  ["", "Validation"],
  ["validation learning", "Validation and learning"],
  ["none", "None"],
];

const draft = new Draft();
const tableStep = new TableStep(tableChanged);
const starting = new Action();
let lastSent = {};
/** Why the server last found the rows not to be independent, if it did. */
let dependence = null;
/** The name that the server last found to belong to another study, if it did. */
let takenName = null;

function tableChanged() {
  starting.error = dependence = takenName = null;
  if (tableStep.dataset) draft.fitTo(tableStep.dataset);
}

function choice(name, options, props) {
  return menu(options, draft.values[name] ?? "", (value) => (draft.values[name] = value), props);
}

function input(name, props) {
  const oninput = (event) => (draft.values[name] = event.target.value);
  return h("input", { value: draft.values[name], oninput, ...props });
}

function columnsStep({ columns }) {
  const names = columns.map((column) => [column.name, column.name]);
  const role = (name, empty, props) => choice(name, [["", empty], ...names], props);
  const splitBy = (name, none) => choice(name, [["", "Not set"], [draft.noColumn, none], ...names]);
  return card(
    { title: "2. The columns" },
    h(
      "div",
      { class: "fields" },
      field(LABELS.target, role("target", "Choose…", { required: true }), "What to predict."),
      field(
        LABELS.groups,
        splitBy("groups", "No groups"),
        "Rows of one patient, say, stay in one fold.",
      ),
      field(LABELS.time, splitBy("time", "No order"), "Models are tested on later rows only."),
      field(LABELS.weights, role("weights", "None"), "How much each row counts."),
    ),
    hint("Untick any column that would not be known when the prediction is made."),
    h("div", { class: "tall" }, columnTable(columns)),
  );
}

function firstValues({ name }) {
  return tableStep.preview.values[name].map((value) => value ?? "(missing)").join(" · ");
}

function columnTable(rows) {
  const use = ({ name }) => {
    if (draft.roleOf(name)) return badge("best", capitalized(draft.roleOf(name)));
    const onchange = () => draft.dropped.delete(name) || draft.dropped.add(name);
    const checked = !draft.dropped.has(name);
    return h("input", { type: "checkbox", "aria-label": `Learn from ${name}`, checked, onchange });
  };
  const columns = [
    { title: LABELS.drop, kind: "use", cell: use },
    { title: "Column", kind: "prose", cell: (column) => column.name },
    { title: "Type", cell: (column) => column.type },
    { title: "First values", kind: "prose broad", cell: firstValues },
    { title: "Distinct", kind: "number", cell: (column) => whole(column.distinct) },
    { title: "Missing", kind: "number", cell: (column) => whole(column.gaps) },
  ];
  return table({ label: "Columns", columns, rows, key: (column) => column.name });
}

function searchStep() {
  const count = (name, min, placeholder) => input(name, { type: "number", min, placeholder });
  const cost = (name) => input(name, { type: "number", min: 0, step: "any", placeholder: "1" });
  const name = input("name", { placeholder: "Automatic", pattern: "[A-Za-z0-9][\\w.\\-]{0,127}" });
  const metric = input("metric", { list: "metrics", placeholder: "Automatic" });
  return card(
    { title: "3. The search" },
    h(
      "div",
      { class: "fields" },
      field(LABELS.name, name, "Letters, digits, . _ and -"),
      field(LABELS.metric, metric, "A scikit-learn scorer; higher is better."),
      field(
        LABELS.trials,
        count("trials", 1, "about 20"),
        "Candidates to try. You can raise it later.",
      ),
      field(LABELS.select, choice("select", OPTIONS.select)),
    ),
    field(LABELS.description, input("description", { placeholder: "Optional" })),
    h(
      "div",
      { class: "fields" },
      field(LABELS.tags, input("tags", { placeholder: "Optional" }), "With commas between them."),
      field(
        LABELS.editors,
        input("editors", { placeholder: "Optional" }),
        "Who else may change it.",
      ),
    ),
    h(
      "datalist",
      { id: "metrics" },
      COMMON_METRICS.map((value) => h("option", { value })),
    ),
    folded(
      "More options",
      h(
        "div",
        { class: "fields" },
        field(LABELS.task, choice("task", TASKS)),
        field(LABELS.positive, input("positive", { placeholder: "Automatic" })),
        field("Cost of a false negative", cost("false_negative"), "Tunes the threshold."),
        field("Cost of a false positive", cost("false_positive"), "For two classes."),
        field(LABELS.cv, count("folds", 2, "Automatic")),
        field(LABELS.outer_cv, choice("nested", OPTIONS.outer_cv)),
        field(LABELS.curves, choice("curves", CURVES)),
        field(LABELS.seconds, count("minutes", 1, "No limit")),
      ),
    ),
  );
}

function start(event) {
  event.preventDefault();
  const spec = draft.spec(tableStep.dataset);
  // The same spec keeps its key, so that trying again after a lost reply makes no second study.
  if (lastSent.text !== JSON.stringify(spec)) {
    lastSent = {
      text: JSON.stringify(spec),
      key: crypto.getRandomValues(new Uint32Array(4)).join(),
    };
  }
  return starting.run(() => create(spec, lastSent));
}

async function create(spec, sent) {
  dependence = takenName = null;
  try {
    const { status, reply } = await send("POST", "/studies", spec, { "Idempotency-Key": sent.key });
    // A study that was there already is this form's own only if an earlier try may have made it.
    sent.mayExist ||= status === 201;
    if (sent.mayExist && reply.owner === pageData.me.name) location.assign(studyPath(reply.name));
    else takenName = reply.name;
  } catch (error) {
    sent.mayExist ||= error.status === 0 || error.status >= 500;
    dependence = error.problem?.dependence ?? null;
    if (error.status === 409 && spec.name) takenName = spec.name;
    else if (!dependence) throw error;
  }
}

function takenNotice() {
  const link = h("a", { href: studyPath(takenName), target: "_blank" }, takenName);
  return notice("bad", "There is a study named ", link, " already. Choose another name.");
}

function studyForm(dataset) {
  const text = starting.isBusy ? "Checking the data…" : "Start the study";
  return h(
    "form",
    { onsubmit: start },
    columnsStep(dataset),
    searchStep(),
    dependence && dependenceCard(dependence, draft),
    takenName && takenNotice(),
    starting.error && notice("bad", formMessage(starting.error)),
    h("div", { key: "start" }, h("button", { class: "primary" }, text)),
  );
}

mount(() =>
  h(
    "div",
    { class: "narrow" },
    h(
      "header",
      { class: "heading" },
      h("h1", null, "New study"),
      hint("Tenfold tries several families of model, picks one, and says how good it really is."),
    ),
    tableStep.view(),
    tableStep.dataset && studyForm(tableStep.dataset),
  ),
);

poll(() => tableStep.readEarlier().then(() => null));
