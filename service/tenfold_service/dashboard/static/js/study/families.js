// The families' best candidates against the best of all, and each outer fold's winner.

import { h } from "../core/dom.js";
import { capitalized, NONE, scoreFormat, paramsText, signed, whole } from "../core/format.js";
import { extent, padded } from "../core/numbers.js";
import { interval } from "../parts/bars.js";
import { badge, card } from "../parts/basics.js";
import { table } from "../parts/table.js";
import { trialLink } from "./links.js";

const MAX_OUTER_FOLDS = 50;

export function families(page) {
  const rows = page.result?.leaderboard ?? [];
  if (rows.length < 2) return null;
  const { standings } = page.result.summary;
  // The baseline lies so far off that it would squeeze all other intervals to a point.
  const rivals = rows.filter((row) => row.difference && !row.baseline);
  const spanned = (rivals.length ? rivals : rows).flatMap(({ difference: d }) =>
    d ? [d.low ?? d.value, d.high ?? d.value] : [],
  );
  const domain = padded(extent([0, ...spanned]), 0.06);
  const picture = (row) =>
    (row.difference || row.standing === "best") &&
    interval(row.difference ?? { value: 0 }, domain, { rule: 0 });
  const scoreText = scoreFormat(rows.map((row) => row.value));
  const familyScore = ({ value, complete }) =>
    complete ? scoreText(value) : h("span", { class: "hint" }, `${scoreText(value)} (pruned)`);
  const columns = [
    { title: "Family", cell: (row) => h("strong", null, row.model) },
    { title: "Standing", cell: (row) => badge(row.standing, capitalized(standings[row.model])) },
    { title: page.result.metric, kind: "number", cell: familyScore },
    { title: "Against the best", kind: "picture", cell: picture },
    { title: "Difference (95% interval)", kind: "number", cell: differenceText },
    { title: "Candidates", kind: "number", cell: (row) => whole(row.candidates) },
    { title: "Its best", cell: (row) => trialLink(page, row.trial) },
  ];
  const hasBaseline = rows.some((row) => row.model === page.result.baseline?.model);
  const about =
    "Each family's best candidate minus the best of all, paired on the same folds. " +
    "An interval that crosses the line is too close to call." +
    (hasBaseline ? " The baseline's standing also weighs the estimate: see Checks." : "");
  return card(
    { title: "Families", about, wide: true },
    table({ label: "Families", columns, rows, key: (row) => row.model }),
  );
}

function differenceText({ difference, value: beside }) {
  if (!difference) return NONE;
  const { value, low, high } = difference;
  const bounds = low === null ? "" : ` (${signed(low, beside)} to ${signed(high, beside)})`;
  return [signed(value, beside), h("span", { class: "hint" }, bounds)];
}

export function outerFolds(page) {
  const rows = page.result?.outer_folds ?? [];
  if (!rows.length) return null;
  const domain = padded(
    extent(rows.flatMap((r) => [r.winner.value, r.score ?? r.winner.value])),
    0.06,
  );
  const picture = ({ score: value, winner }) =>
    value !== null && interval({ value }, domain, { rival: winner.value });
  const scoreText = scoreFormat(rows.flatMap((row) => [row.winner.value, row.score]));
  const isMixed = rows.some((row) => row.members?.length > 1);
  const chosen = ({ members }) =>
    members.length > 1 ? `Ensemble of ${members.length}` : "The winner";
  const keyed = (kind, text) => [h("span", { class: `key ${kind}` }), text];
  const columns = [
    { title: "Fold", cell: (row) => row.fold },
    { title: "Winner", cell: (row) => trialLink(page, row.winner.trial, row.fold + 1) },
    page.study.plan && { title: "Family", cell: (row) => row.winner.params.model },
    {
      title: keyed("rival", "Inner score"),
      kind: "number",
      cell: (r) => scoreText(r.winner.value),
    },
    isMixed && { title: "Tested", kind: "number", cell: chosen },
    { title: keyed("point", "Outer score"), kind: "number", cell: (row) => scoreText(row.score) },
    { title: "Compared", kind: "picture", cell: picture },
    {
      title: "Parameters",
      kind: "prose broad",
      cell: (r) => paramsText(page.study, r.winner.params),
    },
  ].filter(Boolean);
  const more = rows.length > MAX_OUTER_FOLDS ? ` These are the first ${MAX_OUTER_FOLDS}.` : "";
  const about = isMixed
    ? "Each fold ran its own search, blind to its test rows. The inner score is that of its best " +
      "single trial, and the outer score that of the model that it tested."
    : "Each fold ran its own search, blind to the rows that then scored its winner.";
  return card(
    { title: "Each outer fold's winner", about: about + more, wide: true },
    table({
      label: "Outer folds",
      columns,
      rows: rows.slice(0, MAX_OUTER_FOLDS),
      key: (row) => row.fold,
    }),
  );
}
