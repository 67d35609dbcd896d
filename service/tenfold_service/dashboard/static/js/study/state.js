// All that a study's page knows.

import { address, ApiError, get, offline, studyPath } from "../core/api.js";
import { redraw } from "../core/dom.js";
import { poll, pollInterval } from "../core/live.js";
import { range } from "../core/numbers.js";
import { view } from "../core/view.js";
import { allDrawn } from "../plot/chart.js";
import { TrialFeed } from "./feed.js";
import { searchCount } from "./plan.js";
import { TrialList } from "./trial-list.js";

const IMPORTANCES_GROWTH = 1.1;

export class StudyState {
  importancesInView = false;
  /** In an offline report, the trial that is open in a dialog. */
  openTrial = null;
  /** Whether a trial has failed and is not voided, so that a retry would run it. */
  hasFailures = false;
  #isFresh = true;

  constructor(study) {
    this.study = study;
    this.path = studyPath(study.name);
    this.#forget();
  }

  start() {
    this.wake = poll(() => this.#refresh());
  }

  #forget() {
    Object.assign(this, { result: null, importances: null, feeds: new Map(), splits: new Map() });
    Object.assign(this, { resultRevision: null, importancesBasis: null });
    this.list = new TrialList(this);
  }

  feedOf(search) {
    if (!this.feeds.has(search)) this.feeds.set(search, new TrialFeed(this.study, search));
    return this.feeds.get(search);
  }

  get final() {
    return this.feedOf(0);
  }

  get shown() {
    return this.feedOf(this.search);
  }

  get searches() {
    return offline?.searches ?? searchCount(this.study);
  }

  /** The search that the charts and the table of trials show. */
  get search() {
    return view.choice("search", range(this.searches));
  }

  /** The search whose splits are shown. */
  get splitsSearch() {
    return view.choice("splits", range(this.searches));
  }

  /** The trial that the result chooses. */
  get pick() {
    return (this.result?.chosen === "simplest" ? this.result.simplest : this.result?.best) ?? null;
  }

  /** The `most` parameters that matter most, in their own order. `family` is theirs, if any. */
  mostImportant(dimensions, family, most) {
    const shares = new Map(Object.entries(this.importances ?? {}));
    const weight = ({ name }) => shares.get(family ? `${family}/${name}` : name) ?? 0;
    const leading = new Set(dimensions.toSorted((a, b) => weight(b) - weight(a)).slice(0, most));
    return dimensions.filter((dimension) => leading.has(dimension));
  }

  trialAddress(number, search) {
    return address(`${this.path}/trials/${number}`, { search: search || null });
  }

  visitTrial(number, search) {
    if (!offline) return location.assign(this.trialAddress(number, search));
    const held = offline.replies[`${this.path}/sample?search=${search}`].trials;
    const { curves } = offline.replies[`${this.path}/curves?search=${search}`];
    const trial = held.find((each) => each.number === number);
    const { steps = [], values } = curves.find((each) => each.number === number) ?? {};
    const fold = this.study.spec.folds ? 0 : null;
    const curve = steps.map((step, at) => ({ step, value: values[at], fold, attempt: 1 }));
    this.openTrial = trial && { ...trial, curve, metric_curves: {}, logs: [] };
    redraw();
  }

  async #refresh() {
    if (!this.#isFresh && !offline) await this.#readStudy();
    this.#isFresh = false;
    const feeds = [...new Set([this.final, this.shown])];
    const reads = [this.#readResult(), this.#readSplits(), ...feeds.map((f) => this.#readFeed(f))];
    // All must end before the next refresh begins, even if one has failed.
    const failure = (await Promise.allSettled(reads)).find((read) => read.status === "rejected");
    if (failure) throw failure.reason;
    redraw();
    await this.#readImportances();
    return offline ? null : pollInterval(this.study);
  }

  async #readStudy() {
    const study = await get(this.path).catch((error) => {
      throw error.status === 404 ? new ApiError(404, "This study has been deleted.") : error;
    });
    if (study.created_at !== this.study.created_at) return location.reload();
    const wasRestored = study.revision < this.study.revision;
    this.study = study;
    if (wasRestored) this.#forget();
  }

  async #readResult() {
    const { revision } = this.study;
    if (this.resultRevision === revision) return;
    this.result = await get(`${this.path}/result`);
    this.resultRevision = revision;
    redraw();
  }

  async #readSplits() {
    const search = this.splitsSearch;
    if (!this.study.plan || this.splits.has(search)) return;
    this.splits.set(search, await get(`${this.path}/splits`, { search }));
  }

  async #readFeed(feed) {
    await feed.readTrials(this.study);
    const metric = offline ? "" : view.get("metric");
    if (feed === this.final) await this.#readFailures();
    if (feed === this.shown) await Promise.all([feed.readCurves(metric), this.list.read()]);
  }

  /** `counts.failed` includes voided trials, and a large study's feed holds only a sample. */
  async #readFailures() {
    const { final, study } = this;
    const hasOne = (trials) => trials.some((trial) => trial.state === "failed" && !trial.voided);
    if (hasOne(final.trials) || final.stride === 1 || !study.counts.failed || offline) {
      this.hasFailures = hasOne(final.trials);
    } else {
      const failed = await get(`${this.path}/trials`, { state: "failed" });
      this.hasFailures = hasOne(failed.trials) || failed.next_page_token !== null;
    }
  }

  /** Reads the importances, sparingly: the server fits a forest to all trials for them. */
  async #readImportances() {
    const { complete } = this.study.counts;
    const growth = this.study.state === "running" ? IMPORTANCES_GROWTH : 1;
    const basis = this.importancesBasis;
    if (basis !== null && complete >= basis && complete <= basis * growth) return;
    const isNeeded = this.importancesInView || this.list.hidesParameters || offline;
    if (this.final.stride > 1 && !isNeeded) return;
    if (!this.importancesInView) await allDrawn();
    this.importances = complete ? (await get(`${this.path}/importances`)).importances : {};
    this.importancesBasis = complete;
  }
}
