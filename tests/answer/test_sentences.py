"""Every sentence of a report is true of its study, and none contradicts another.

CLAIMS lists each sentence that a result can hold, with the condition under which it is true. The
conditions read the study's own scores where they can, and not the verdicts drawn from them.
"""

import io
import re
from collections import Counter

import numpy as np
import pytest
from rich.console import Console
from scipy import stats

from tenfold.formatting import score_text, value_text
from tenfold.result import Result
from tenfold_app.report import print_report
from tenfold_ml.answer import build_result
from tests.answer.random_studies import FLEXIBILITY, RandomStudy

SEEDS = 2500
TINY = 1e-9


class Facts:
    """What is the case in a study, worked out apart from the product's verdicts."""

    def __init__(self, study, result):
        self.study, self.result, self.plan, self.scores = study, result, study.plan, study.scores
        self.chosen, self.best, self.simplest = (
            study.choice.chosen,
            study.choice.best,
            study.choice.simplest,
        )
        self.all, self.estimate = self.scores.candidates, self.scores.estimate
        self.on_folds = self.estimate and self.estimate.value - self.estimate.adjustment
        self.complete = [c for c in self.all if c.complete]
        self.training, self.doubt = self.scores.training_score, bool(self.plan.findings)
        self.rivals = [c for c in self.all if c.family not in ("guess", "baseline")]
        self.baselines = [c for c in self.complete if c.family in ("guess", "baseline")]
        self.baseline = max(self.baselines, key=lambda c: c.value, default=None)
        self.constant = next((c for c in self.complete if c.family == "guess"), None)
        known = {"roc_auc": 0.5, "r2": 0.0}.get(self.plan.metric)
        self.chance = self.constant.value if known is None and self.constant else known
        self.winners = Counter(winner.family for winner, _ in self.scores.outer)
        self.ignoring = {"guess", "baseline"} if study.naive else {"guess"}
        self.flexibility = FLEXIBILITY | ({"baseline": 0.5} if study.naive else {})
        self.subject = None
        """The curve, edge or leaderboard row that the sentence at hand is about."""

    def error(self, first, second):
        """The mean paired difference, its corrected standard error and the number of pairs."""
        pairs = [a - b for a, b in zip(first.fold_scores, second.fold_scores, strict=False)]
        if len(pairs) < 2:
            return first.value - second.value, np.nan, 2
        folds = self.study.folds // self.plan.cv.repeats
        variance = np.var(pairs, ddof=1) * (1 / len(pairs) + 1 / (folds - 1))
        return np.mean(pairs), np.sqrt(variance), len(pairs)

    def lead(self, first, second):
        """The lower end of the paired 95% interval; NaN if there is none."""
        mean, error, pairs = self.error(first, second)
        return mean - T_QUANTILES[pairs] * error

    def beats(self, baseline):
        estimate = self.estimate
        optimism = max(0, self.chosen.value - self.on_folds) if estimate else 0
        if self.simplest in self.baselines and self.simplest.value <= baseline.value:
            return False
        return self.chosen.value > baseline.value and (
            self.lead(self.chosen, baseline) > optimism + TINY
            or (
                estimate is not None and estimate.low - max(estimate.adjustment, 0) > baseline.value
            )
        )

    @property
    def near_chance(self):
        if self.chosen.family == "guess":
            return True
        if self.constant:
            return not self.beats(self.constant) and not self.beats(self.baseline)
        return self.chance is not None and self.estimate.low <= self.chance

    def skill(self, score):
        return (score - self.chance) / (self.study.perfect - self.chance)

    def leader(self, name):
        return self.all[next(row.trial for row in self.result.leaderboard if row.model == name)]

    def more_flexible(self, names):
        own = self.flexibility[self.chosen.family]
        return all(self.flexibility[name] > own for name in names.split(", "))

    def point(self, x):
        return next(p for p in self.subject.points if value_text(p.x) == x)

    def curve(self, parameter):
        return next((c for c in self.result.curves if c.parameter == parameter), None)

    def unscored(self, names):
        return not {c.family for c in self.all} & set(names.split(", "))


T_QUANTILES = {pairs: stats.t.ppf(0.975, pairs - 1) for pairs in range(2, 31)}
CONSTANT = "the chosen model ignores the features, and the estimate is"
SCORES = rf"(?:it scores (\S+) on its training rows and|{CONSTANT}) (\S+?)(?: on held-out rows)?"
NAME, WON = "(?:last-value |same-season )?baseline", "(?:was chosen|is the best single model)"
BASELINE = rf"the {NAME}, which scores (\S+?)"


def quotes(f, training, validation):
    fitted = None if f.chosen.family == "guess" else score_text(f.training)
    held_out = f.estimate.value if fitted is None else f.on_folds
    return (training, validation) == (fitted, score_text(held_out))


def is_baseline(f, level, beaten):
    return level == score_text(f.baseline.value) and f.beats(f.baseline) == beaten


def leads(f, level):
    return f.chosen in f.baselines and level == score_text(f.chosen.value)


def lower_on_curve(f, name, home, family, clauses):
    if family != f.chosen.family:
        return False
    home = f.point(home)
    for verb, x, onwards in re.findall(r"(\w+) at ([^ ,]+)(?: and (below|above))?", clauses):
        points = [f.point(x)]
        if onwards:
            way = 1 if onwards == "above" else -1
            points = [p for p in f.subject.points if way * (p.x - points[0].x) >= 0]
        if not all(point.validation < home.validation for point in points):
            return False
        if verb == "lower":
            continue
        more = {"m__C": 1, "m__max_depth": 1, "m__min_samples_leaf": -1}.get(name, 0)
        way = 1 if verb == "overfits" else -1
        for point in points:
            fits_as_said = point.training is None or way * (point.training - home.training) > -TINY
            if not (way * more * (point.x - home.x) > 0 and fits_as_said):
                return False
    return True


def agrees(f, same, folds, name, same_params, others):
    alike = sum(winner.params == f.chosen.params for winner, _ in f.scores.outer)
    said = {family: int(n) for n, family in re.findall(r"(\d+) chose (\w+)", others or "")}
    return (
        name == f.chosen.family
        and int(folds) == f.winners.total()
        and Counter(said | {name: int(same)}) == f.winners
        and same_params in (None, str(alike or "none"))
    )


def is_at_end(f, name, value, side):
    choices = f.plan.models[f.best.family].space[name].choices
    return value == value_text(f.best.params[name]) == value_text(choices[-(side == "high")])


def standing(f, words):
    row = f.all[f.subject.trial]
    return {
        "best": row is f.best,
        "worse": f.lead(f.best, row) > 0
        or (row in f.baselines and (f.beats(row) or f.beats(f.baseline))),
        "too close to call": f.lead(f.best, row) <= TINY >= f.lead(row, f.best),
        "unclear": np.isnan(f.lead(f.best, row)),
    }[words]


def pruned(f, folds):
    own = [c for c in f.all if c.family == f.subject.model]
    return not any(c.complete for c in own) and max(len(c.fold_scores) for c in own) == int(folds)


def curve_is(f, parameter, flat):
    curve = f.curve(parameter) if f.chosen is f.best or parameter is None else None
    return (curve is not None and "no clear difference" in curve.message) == flat


def learning_is_flat(f):
    return any("does not clearly rise" in curve.message for curve in f.result.curves)


CLAIMS = {
    # The choice and the estimate
    "Chosen model": lambda f: f.estimate is not None,
    "Leading so far|none: the study is not complete": lambda f: f.estimate is None,
    "the only candidate in the comparison|not flattered by a choice among candidates": lambda f: (
        len(f.all) == 1
    ),
    "the best": lambda f: f.chosen.value == max(c.value for c in f.complete),
    "the simplest that is as good as the best": lambda f: f.chosen is f.simplest is not f.best,
    "on new data": lambda f: not f.doubt,
    "on held-out rows": lambda f: f.doubt,
    "The findings about the data put this (?:in doubt|estimate in doubt: .*)": lambda f: f.doubt,
    "by cross-validation: with one candidate, .*": lambda f: (
        len(f.all) == 1 and f.on_folds == pytest.approx(f.chosen.value)
    ),
    "by the bootstrap, which corrects for choosing among the candidates": lambda f: (
        len(f.all) > 1 and not f.winners
    ),
    "by nested cross-validation, from the pooled predictions": lambda f: (
        f.winners and not f.estimate.fold_scores
    ),
    "by nested cross-validation, from 1 outer fold": lambda f: len(f.estimate.fold_scores) == 1,
    r"by nested cross-validation: (\S+) ± \S+ over (\d+) outer folds": lambda f, mean, n: (
        int(n) == len(f.estimate.fold_scores)
        and float(mean) == pytest.approx(np.mean(f.estimate.fold_scores), rel=1e-3, abs=1e-4)
    ),
    r"(plus|minus) (\S+) to allow for the folds' smaller size": lambda f, sign, amount: (
        float(amount) * (1 if sign == "plus" else -1)
        == pytest.approx(f.estimate.adjustment, rel=1e-3, abs=1e-4)
    ),
    "optimistic: the model was chosen for it": lambda f: (
        f.chosen is f.best and f.chosen.value > f.estimate.value and len(f.all) > 1
    ),
    "perhaps optimistic: the model leads because of it": lambda f: not f.estimate,
    "from the folds that the model was chosen on": lambda f: len(f.all) > 1 and f.estimate,
    # Best and simplest
    "No simpler candidate that ran in full comes close enough .*": lambda f: f.best is f.simplest,
    "The two score the same": lambda f: f.best.value == pytest.approx(f.simplest.value, abs=5e-5),
    r"The two differ by \S+, which is within one standard error": lambda f: (
        0 < f.best.value - f.simplest.value <= f.error(f.best, f.simplest)[1] + TINY
    ),
    "Yet the best candidate of the simpler one's family is clearly worse": lambda f: (
        f.lead(f.best, f.leader(f.simplest.family)) > 0
    ),
    "The best is too heavily regularised to count as simple": lambda f: (
        f.best.params.get("m__C") == 1e-3 and f.plan.classes
    ),
    # The leaderboard
    "(best|worse|too close to call|unclear)": standing,
    r"(worse|too close to call); pruned after (\d+) folds": lambda f, words, folds: (
        standing(f, words) and pruned(f, folds)
    ),
    r"pruned after (\d+) folds?": pruned,
    "pruned at a smaller budget": lambda f: pruned(f, f.study.folds),
    "the same score": lambda f: f.subject.value == pytest.approx(f.best.value),
    "below the baseline": lambda f: f.subject.value < f.baseline.value,
    "beaten overall": lambda f: f.beats(f.all[f.subject.trial]) or f.beats(f.baseline),
    "not clearly beaten": lambda f: not f.beats(f.all[f.subject.trial]),
    r"Left out of the comparison, after (\d+) trials? failed: (.*)": lambda f, n, names: (
        f.unscored(names) and int(n) == sum(f.scores.failed[name] for name in names.split(", "))
    ),
    "The comparison is incomplete: the search ended without scoring (.*)": lambda f, names: (
        f.unscored(names) and f.estimate
    ),
    "The comparison is incomplete: there is no score for (.*)": lambda f, names: (
        f.unscored(names) and not f.estimate
    ),
    # The baseline
    f"So far it is (not )?clearly ahead of {BASELINE}": lambda f, no, level: (
        not f.estimate and is_baseline(f, level, not no)
    ),
    f"It beats {BASELINE}": lambda f, level: (
        is_baseline(f, level, True) and f.estimate.low > f.baseline.value
    ),
    f"It beats {BASELINE}: the estimate's whole interval is above that": lambda f, level: (
        is_baseline(f, level, True) and f.estimate.low > f.baseline.value
    ),
    f"It beats {BASELINE}, when the two are compared fold by fold": lambda f, level: (
        is_baseline(f, level, True) and f.on_folds > f.baseline.value
    ),
    f"It does not clearly beat {BASELINE}": lambda f, level: (
        f.estimate and is_baseline(f, level, False) and not f.lead(f.chosen, f.baseline) > TINY
    ),
    f"It does not clearly beat {BASELINE}: the estimate takes back .*": lambda f, level: (
        is_baseline(f, level, False) and f.on_folds < f.chosen.value
    ),
    rf"The {NAME} \((\S+)\) has no other kind of model to be compared with( yet)?": (
        lambda f, level, yet: leads(f, level) and not f.rivals and bool(yet) != bool(f.estimate)
    ),
    rf"The {NAME} \((\S+)\) leads so far(, because no other .*)?": lambda f, level, why: (
        leads(f, level) and not f.estimate and bool(why) != any(c.complete for c in f.rivals)
    ),
    rf"The {NAME} \((\S+)\) was chosen as the simplest .*": lambda f, level: (
        leads(f, level) and f.estimate and f.chosen is f.simplest
    ),
    rf"The {NAME} \((\S+)\) {WON}: every other model was pruned": lambda f, level: (
        leads(f, level) and f.estimate and f.rivals and not any(c.complete for c in f.rivals)
    ),
    rf"The {NAME} \((\S+)\) {WON}: no other complete candidate scores higher": (
        lambda f, level: (
            leads(f, level)
            and f.estimate
            and max(c.value for c in f.rivals if c.complete) <= f.chosen.value
        )
    ),
    # The outer folds
    r"(\d+) of (\d+) outer folds? chose (\w+)(?:, (\w+) with the same parameters)?(; .*)?": agrees,
    "Which family wins depends on the rows(; the estimate allows for that)?": lambda f, allows: (
        set(f.winners) != {f.chosen.family} and bool(allows) == bool(f.estimate)
    ),
    # The fit
    "A naive forecast wins: no single model scores clearly higher than repeating each series' "
    "(last value|value one season before)": lambda f, repeated: (
        f.chosen.family == "baseline"
        and f.study.naive in repeated
        and not any(f.lead(f.leader(c.family), f.chosen) > TINY for c in f.rivals if c.complete)
    ),
    "It ignores the features, and no model that uses them was compared with it in full": lambda f: (
        {c.family for c in f.complete} <= f.ignoring
    ),
    "This study does not show what they are worth": lambda f: f.chosen.family in f.ignoring,
    rf"Uncertain: {SCORES}, with an interval up to (\S+)": lambda f, t, v, high: (
        quotes(f, t, v) and high == score_text(f.estimate.high)
    ),
    "These rows neither show nor rule out that the features predict the target": lambda f: (
        f.near_chance and f.estimate.high > f.chance
    ),
    "The target is skewed, so .*": lambda f: f.estimate.skewness is not None,
    "More rows would narrow the interval": lambda f: f.estimate.skewness is None,
    f"Overfitting: {SCORES}": lambda f, t, v: (
        quotes(f, t, v) and f.training > f.on_folds and f.chosen.family != "guess"
    ),
    "What it learned may be noise": lambda f: f.near_chance,
    "Such a gap is usual for this kind of model": lambda f: f.chosen.family == "forest",
    "The estimate allows for the gap": lambda f: not f.doubt,
    "More rows may help": lambda f: not learning_is_flat(f),
    "(More rows or s|S)tronger regularisation may help": lambda f, rows: (
        not any("underfits" in curve.message for curve in f.result.curves)
        and (rows == "S" or not learning_is_flat(f))
    ),
    f"No clear signal: {SCORES}, which is not clearly better than ignoring the features": (
        lambda f, t, v: quotes(f, t, v) and f.near_chance and f.skill(f.estimate.high) <= 1 / 3
    ),
    f"No clear signal: {SCORES}": lambda f, t, v: (
        quotes(f, t, v) and f.chosen.family == "guess" and f.skill(f.estimate.high) <= 1 / 3
    ),
    r"More flexible families \((.*)\) are not clearly better": lambda f, names: (
        f.more_flexible(names)
        and not any(f.lead(f.leader(name), f.chosen) > TINY for name in names.split(", "))
    ),
    f"Perhaps underfitting: {SCORES}, which is not clearly better than ignoring the features": (
        lambda f, t, v: quotes(f, t, v) and f.near_chance
    ),
    f"Perhaps underfitting: {SCORES}": lambda f, t, v: quotes(f, t, v) and not f.near_chance,
    "Try a more flexible model(?:, or more telling features)?": lambda f: (
        not any(
            f.flexibility.get(c.family, 0) > f.flexibility.get(f.chosen.family, 9)
            for c in f.complete
        )
    ),
    f"No verdict on the fit: {SCORES}, but the findings .*": lambda f, t, v: (
        quotes(f, t, v) and f.doubt
    ),
    f"No verdict on the fit: {SCORES}, but a model seldom does so much better .*": lambda f, t, v: (
        quotes(f, t, v) and f.training < f.on_folds
    ),
    f"No verdict on the fit: {SCORES}, but the second is no better than chance": lambda f, t, v: (
        quotes(f, t, v) and f.on_folds <= f.chance
    ),
    rf"Underfitting: {SCORES}, and the score still rises as (\w+) makes it more flexible": (
        lambda f, t, v, name: (
            quotes(f, t, v)
            and "underfits" in f.curve(name).message
            and "overfits" not in f.curve(name).message
            and f.training < f.study.perfect
        )
    ),
    f"Underfitting: {SCORES}, and a more flexible family scores clearly higher: (.*)": (
        lambda f, t, v, names: (
            quotes(f, t, v)
            and f.more_flexible(names)
            and all(f.lead(f.leader(name), f.chosen) > 0 for name in names.split(", "))
        )
    ),
    f"A balanced fit: {SCORES}": lambda f, t, v: (
        quotes(f, t, v) and not f.doubt and not f.near_chance
    ),
    # Curves, and the ends of ranges
    r"Compared with (\w+) = (\S+), (\w+) (.*)": lower_on_curve,
    r"(On the curve's folds alone|In cross-validation), \w+ = (\S+) scores higher than (\S+)": (
        lambda f, where, rival, own: (
            f.point(rival).validation > f.point(own).validation
            and where.startswith("On") == (f.subject.folds < f.plan.units[0])
        )
    ),
    r"\w+ makes no clear difference from (\S+) to (\S+)": lambda f, low, high: (
        f.point(low).x < f.point(high).x and not any(p.side for p in f.subject.points)
    ),
    r"From 50% to 100% of the training rows the score rises by \S+: more rows should help": (
        lambda f: f.point("1").validation > f.point("0.5").validation
    ),
    "From 50% to 100% of the training rows the score does not clearly rise: .*": lambda f: (
        f.subject.flat
    ),
    r"The best (\w+), (\S+), is at the (low|high) end of its range": is_at_end,
    "A (?:low|high)er value may do better: widen the range": lambda f: curve_is(
        f, f.result.edges[0].parameter, flat=False
    ),
    "Its curve is flat, so a wider range may not help": lambda f: curve_is(
        f, f.result.edges[0].parameter, flat=True
    ),
    "Its curve peaks further in, so a wider range may not help": lambda f: (
        not max(f.curve(f.result.edges[0].parameter).points, key=lambda p: p.validation).chosen
    ),
}
PATTERNS = {re.compile(pattern): holds for pattern, holds in CLAIMS.items()}


def sentences(result):
    """Each sentence or caption, with the curve or the leaderboard's row that it is about."""
    summary = result.summary
    captions = summary.model_dump(exclude={"estimate_notes", "standings", "remarks"}).values()
    general = [*captions, *summary.estimate_notes, *(remark.message for remark in summary.remarks)]
    texts = [(text, None) for text in general]
    texts += [(summary.standings[row.model], row) for row in result.leaderboard]
    texts += [(curve.message, curve) for curve in result.curves]
    ends = re.compile(r"\. |, (?=plus |minus )")
    return [(part, subject) for text, subject in texts for part in ends.split(text.rstrip("."))]


@pytest.fixture(scope="module")
def results():
    studies = {seed: RandomStudy(seed) for seed in range(SEEDS)}
    built = {seed: (s, build_result("s", s.plan, s.scores)) for seed, s in studies.items()}
    return {seed: pair for seed, pair in built.items() if pair[1].best}


def test_every_sentence_is_listed_and_true_and_every_listed_one_occurs(results):
    said, false = set(), {}
    for seed, (study, result) in results.items():
        facts = Facts(study, result)
        for sentence, facts.subject in sentences(result):
            match = next(filter(None, (p.fullmatch(sentence) for p in PATTERNS)), None)
            assert match, f"seed {seed}: no claim is listed for {sentence!r}"
            said.add(match.re)
            if not PATTERNS[match.re](facts, *match.groups()):
                false.setdefault(match.re.pattern, (seed, sentence))
    assert not false, "\n".join(map(str, false.values()))
    assert [pattern.pattern for pattern in PATTERNS if pattern not in said] == []


def test_a_naive_baseline_is_named_for_what_it_repeats(results):
    names = {"last": "last-value baseline", "season": "same-season baseline", None: "he baseline"}
    for seed, (study, result) in results.items():
        if check := result.baseline:
            assert names[study.naive if check.model == "baseline" else None] in check.message, seed
            assert not (study.plan.ensemble and "was chosen" in check.message), seed


def test_the_baseline_has_one_verdict(results):
    for seed, (_, result) in results.items():
        if check := result.baseline:
            row = next(row for row in result.leaderboard if row.model == check.model)
            standings = result.summary.standings
            assert check.beaten == (row.standing == "worse"), seed
            assert check.beaten == (standings[check.model] in ("worse", "beaten overall")), seed
            close = [r for r in result.leaderboard if standings[r.model] == "too close to call"]
            assert not (check.beaten and any(r.value < check.value for r in close)), seed
            assert not (check.beaten and result.simplest.params["model"] == check.model), seed
            if check.beaten and check.model == "guess" and result.diagnosis:
                assert result.diagnosis.verdict != "no_signal", seed
                assert not re.search("noise|neither show", result.diagnosis.message), seed


def test_nothing_is_called_fine_beside_a_finding(results):
    doubted = [result for _, result in results.values() if result.findings]
    assert len(doubted) > 100
    for result in doubted[:100]:
        file = io.StringIO()
        print_report(result, Console(file=file, width=400))
        text = file.getvalue()
        assert text.index("A finding.") < text.index("Estimate")
        assert "on new data" not in text and "A balanced fit" not in text
        assert all("in doubt" in line for line in text.splitlines() if "It beats" in line)
        assert not any(remark.fine for remark in result.summary.remarks)
        assert not result.estimate or "in doubt" in result.estimate.notes[0]
        assert list(result.model_dump()).index("findings") < list(result.model_dump()).index("best")


def test_a_result_stored_without_its_summary_gets_the_same_one(results):
    for _, result in list(results.values())[:300]:
        assert Result.model_validate(result.model_dump(mode="json", exclude={"summary"})) == result
