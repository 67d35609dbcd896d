// How to use the chosen model, and how it does on held-out rows.
// The captions come with the result, so the terminal shows the same.

import { classCharts } from "../charts/class-curves.js";
import { residualCharts } from "../charts/residuals.js";
import { address, isMember } from "../core/api.js";
import { h } from "../core/dom.js";
import { NONE, score, valueText, whole } from "../core/format.js";
import { shortenedApart } from "../core/labels.js";
import { bars } from "../parts/bars.js";
import { card, hint } from "../parts/basics.js";
import { message } from "../parts/message.js";
import { table } from "../parts/table.js";

const MAX_CLASSES = 100;
const MAX_FEATURES = 15;

/** The section, or null until the study has diagnostics. */
export function diagnostics(page) {
  const found = page.result?.diagnostics;
  if (!found) return null;
  const href = address(`/v1${page.path}/predictions`, {});
  return {
    id: "diagnostics",
    title: "Diagnostics",
    tools:
      isMember &&
      found.rows > 0 &&
      h("a", { class: "button", href, download: true }, "Download the predictions"),
    note: found.captions.source && hint(found.captions.source),
    cards: [
      usage(found),
      found.confusion && [confusion(found), classFigures(found)],
      classCharts(found),
      residualCharts(found),
      features(found),
    ],
  };
}

function usage({ captions }) {
  const lines = [captions.probabilities, captions.decision, captions.intervals].filter(Boolean);
  const paragraphs = lines.map((line) => h("p", null, message(line)));
  return lines.length > 0 && card({ title: "Using the model", wide: true }, paragraphs);
}

function confusion({ confusion: { classes: shown, counts }, classes, captions }) {
  const labels = shown.map((position) => valueText(classes[position].label));
  const names = shortenedApart(labels, 24);
  const name = (at) => names[at] ?? "All others";
  const cell = (actual, predicted) => {
    const count = counts[actual][predicted];
    const share = count / (counts[actual].reduce((a, b) => a + b) || 1);
    const tone = actual === predicted ? "series-0" : "series-1";
    const background = `color-mix(in srgb, var(--${tone}) ${45 * share}%, transparent)`;
    return h("span", { class: "shaded", style: { background } }, whole(count));
  };
  const rows = counts.map((_, at) => at);
  const columns = [
    { title: "Actual", cell: (actual) => h("strong", null, name(actual)) },
    ...rows.map((at) => ({ title: `As ${name(at)}`, kind: "number", cell: (r) => cell(r, at) })),
  ];
  return card(
    { title: "Confusion matrix", about: captions.confusion, wide: counts.length > 5 },
    table({ label: "Confusion matrix", columns, rows }),
  );
}

function classFigures({ classes }) {
  const share = (title, key) => ({
    title,
    kind: "number",
    cell: (row) => row[key]?.toFixed(3) ?? NONE,
  });
  const columns = [
    { title: "Class", kind: "prose", cell: (row) => h("strong", null, valueText(row.label)) },
    { title: "Rows", kind: "number", cell: (row) => whole(row.rows) },
    share("Precision", "precision"),
    share("Recall", "recall"),
    share("F1", "f1"),
  ];
  const isCut = classes.length > MAX_CLASSES;
  const rows = isCut ? classes.toSorted((a, b) => b.rows - a.rows).slice(0, MAX_CLASSES) : classes;
  const about =
    "Precision: how many of the rows predicted as a class are of it. " +
    "Recall: how many of its rows are found." +
    (isCut ? ` These are the ${MAX_CLASSES} commonest classes.` : "");
  return card({ title: "Each class", about }, table({ label: "Each class", columns, rows }));
}

function features({ features: all, captions }) {
  if (!captions.features) return null;
  const largest = all[0]?.drop;
  const row = ({ name, drop, error }) => ({
    label: name,
    share: drop > 0 ? drop / largest : 0,
    text: score(drop, largest) + (error === null ? "" : ` ± ${score(error, largest)}`),
    muted: drop <= 2 * error,
  });
  const hidden = all.length - MAX_FEATURES;
  return card(
    { title: "Features that matter", about: message(captions.features) },
    bars(all.slice(0, MAX_FEATURES).map(row)),
    hidden > 0 && hint(`The result has ${whole(hidden)} more.`),
  );
}
