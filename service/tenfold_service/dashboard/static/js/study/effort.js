// What the search did not have to do: trials stopped at the rungs, and fits saved.

import { percent, plural, whole } from "../core/format.js";
import { thinned } from "../core/numbers.js";
import { bars } from "../parts/bars.js";
import { card, statTile } from "../parts/basics.js";
import { hasTable } from "./plan.js";

const MAX_RUNGS = 10;
/** The reasons of trials that are stored as pruned, although nothing was held against them. */
const ABANDONED = ["The study was cancelled.", "The space was narrowed before it ran."];

export function survival(study, feed) {
  // With `folds`, a trial that is pruned during its first one has no step.
  const hasFolds = !!study.spec.folds;
  const isStopped = ({ state, step, reason }) =>
    state === "pruned" && (step !== null || hasFolds) && !ABANDONED.includes(reason);
  const ended = feed.evenlySpaced.filter((trial) => trial.state === "complete" || isStopped(trial));
  const stops = ended.filter(isStopped).map((trial) => trial.step ?? 0);
  if (!stops.length) return null;
  const row = (label, count) => {
    const share = count / ended.length;
    const text = feed.stride > 1 ? percent(share) : `${whole(count)} (${percent(share)})`;
    return { label, share, text };
  };
  const complete = ended.length - stops.length;
  const rungs = thinned(
    [...new Set(stops)].sort((a, b) => a - b),
    MAX_RUNGS,
  );
  const reached = (step) => complete + stops.filter((stop) => stop >= step).length;
  const isFolds = study.plan ? (study.spec.pruner?.resource ?? "folds") === "folds" : hasFolds;
  const folds = (count) => (count ? plural(count, "fold") : "The start");
  const name = (step) => (isFolds ? folds(step) : `Step ${whole(step)}`);
  const about = "Of the trials that were pruned or completed, how many got this far.";
  return card(
    { title: "Survival through the rungs", about },
    bars([...rungs.map((step) => row(name(step), reached(step))), row("The end", complete)]),
  );
}

export function fitsSaved({ study, result, splits }) {
  const picture = splits.get(0);
  if (!picture || !result?.fits) return null;
  // Against the clock, the searches of a nested study each get through another number of trials.
  if (study.state !== "complete" || (picture.outer && study.spec.budget.seconds)) {
    return card({ title: "Fits" }, statTile("Done", whole(result.fits)));
  }
  // A point without a training score was read off the search, and so needed no fit.
  const fitted = (curve) => curve.points.filter((point) => point.training !== null).length;
  const forCurves = result.curves.reduce((sum, curve) => sum + fitted(curve) * curve.folds, 0);
  const tried = study.counts.complete + study.counts.pruned + study.counts.failed;
  const toFinish = (picture.outer?.count ?? 0) + (hasTable(study) ? 1 : 0);
  const plain = tried * picture.inner_splits + forCurves + toFinish;
  const most = Math.max(plain, result.fits);
  const spared = Math.max(0, plain - result.fits);
  const about =
    "Against fitting every candidate on every fold, the curves, and each search's winner. " +
    "Pruning skips fits, and some candidates can share one. Ensembles and diagnostics add some.";
  return card(
    { title: "Fits saved", about },
    statTile("Not needed", whole(spared), `${percent(spared / plain)} of a plain search`),
    bars([
      { label: "A plain search", share: plain / most, text: whole(plain), muted: true },
      { label: "This study", share: result.fits / most, text: whole(result.fits) },
    ]),
  );
}
