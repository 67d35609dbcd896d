// One search's trials and curves, kept in step with the server by asking only for what changed.

import { get, studyPath } from "../core/api.js";

const PAGE = 1_000;
const MAX_HELD = 2_000;

export class TrialFeed {
  /** The trials by number: all of them if `stride` is 1, and otherwise a sample. */
  trials = [];
  stride = 1;
  total = 0;
  /** The study's revision when the trials were read; null before then. */
  revision = null;
  /** The curves of the value, or of the `metric`. The other `metrics` have curves too. */
  curves = [];
  metric = "";
  metrics = new Set();
  #curvesRevision = null;

  constructor(study, search) {
    Object.assign(this, { path: studyPath(study.name), search });
    this.maximizes = study.direction === "maximize";
  }

  async readTrials(study) {
    if (this.revision === null) await this.#readSample();
    else if (this.revision < study.revision) await this.#readChanges();
  }

  async #readSample() {
    const sample = await get(`${this.path}/sample`, { search: this.search });
    Object.assign(this, sample);
  }

  async #readChanges() {
    const query = { search: this.search, changed_since: this.revision, page_size: PAGE };
    const page = await get(`${this.path}/trials`, query);
    if (page.next_page_token || this.trials.length > MAX_HELD) return this.#readSample();
    this.revision = page.revision;
    if (!page.trials.length) return;
    const byNumber = new Map([...this.trials, ...page.trials].map((t) => [t.number, t]));
    this.trials = [...byNumber.values()].sort((a, b) => a.number - b.number);
    this.total = this.trials.at(-1).number + 1;
  }

  async readCurves(metric) {
    const since = metric === this.metric ? this.#curvesRevision : null;
    const hasSteps = (trial) => [trial, ...trial.runs].some((each) => each.step !== null);
    if (!this.trials.some((t) => hasSteps(t) && (since === null || t.revision > since))) return;
    const query = { search: this.search, changed_since: since, metric };
    const reply = await get(`${this.path}/curves`, query);
    this.metric = metric;
    for (const name of reply.metrics) this.metrics.add(name);
    const byNumber = new Map([...this.curves, ...reply.curves].map((c) => [c.number, c]));
    this.curves = reply.numbers.map((n) => byNumber.get(n)).filter((c) => c?.steps.length);
    this.#curvesRevision = reply.revision;
  }

  /** The unbiased part of a sample, without the trials added for being the best or latest. */
  get evenlySpaced() {
    return this.trials.filter((trial) => trial.number % this.stride === 0);
  }

  /** The complete ones of these trials, the best first. Infeasible ones come last. */
  ranked(trials = this.trials) {
    const sign = this.maximizes ? -1 : 1;
    const broken = (trial) => Number(trial.feasible === false);
    const complete = trials.filter((trial) => trial.value !== null);
    return complete.sort((a, b) => broken(a) - broken(b) || sign * (a.value - b.value));
  }

  /** The best feasible trial. With several objectives, there is none. */
  get best() {
    return this.ranked().find((trial) => trial.feasible !== false && !trial.values);
  }

  /** The feasible trials that beat all before them. */
  get records() {
    const found = [];
    for (const trial of this.trials) {
      if (trial.value === null || trial.feasible === false) continue;
      const best = found.at(-1)?.value;
      if (best === undefined || (this.maximizes ? trial.value > best : trial.value < best)) {
        found.push(trial);
      }
    }
    return found;
  }
}
