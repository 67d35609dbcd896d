"""A study of a made-up table, with Tenfold's own folds, samplers, pruners, metrics and answer."""

from bisect import insort
from dataclasses import dataclass, field

import numpy as np

from benchmarks.simulation.worlds import FEATURES, MODELS, PANEL, predict, subsets
from tenfold.jobs import Evidence, KeptPredictions, UnitKey
from tenfold.plan import FINAL, Plan
from tenfold.result import Estimate
from tenfold.spec import CvSpec, PrunerSpec, SamplerSpec
from tenfold.wire import Params
from tenfold_ml import answer
from tenfold_ml.answer.paired import Floats
from tenfold_ml.folds import Rows, draw_folds, subsample
from tenfold_ml.metrics import Responses, Scorer, pack
from tenfold_ml.problem import Problem
from tenfold_service.pruners import Pruner, contends, make_pruner
from tenfold_service.samplers import History, Observation, make_sampler
from tenfold_service.studies.cross_validated.space import from_joint, joint_space

FOLDS = 5
_IN_FLIGHT = 4
_ROW_STEPS = 3


@dataclass(frozen=True)
class Search:
    """How candidates are searched for. `resource` None means no pruning."""

    sampler: str
    resource: str | None = None
    select: str = "best"
    trials: int = 50
    switches: int = 0
    """If set, the search is over this many on/off parameters instead of the usual families."""


@dataclass
class Found:
    """One search, and what it has found."""

    search: int
    splits: list[tuple[Rows, Rows]]
    pruner: Pruner | None
    full: int
    """The step at which a trial is complete."""
    peers: dict[int, list[float]] = field(default_factory=dict)
    candidates: list[answer.Candidate] = field(default_factory=list)
    units: list[KeptPredictions] = field(default_factory=list)

    def leader(self) -> answer.Candidate | None:
        """The best complete candidate."""
        complete = [candidate for candidate in self.candidates if candidate.complete]
        return max(complete, key=lambda candidate: candidate.value, default=None)

    def evidence(self, units: list[KeptPredictions] | None = None) -> Evidence:
        """As the service would hand it to the estimate."""
        return Evidence(
            units=self.units if units is None else units,
            params={candidate.trial: candidate.params for candidate in self.candidates},
            complete=[candidate.trial for candidate in self.candidates if candidate.complete],
        )


class Study:
    """One table, its folds, and the final search."""

    def __init__(
        self, problem: Problem, metric: str, search: Search, seed: int, nested: bool
    ) -> None:
        self.problem, self.search = problem, search
        cv = CvSpec(folds=FOLDS)
        self.folds = draw_folds(problem, cv, cv if nested else None, seed, metric != "accuracy")
        self.plan = Plan.model_validate(
            {
                "table_file": "",
                "folds_file": "",
                "rows": len(problem.y),
                "task": problem.task,
                "target": "y",
                "features": [f"x{column}" for column in range(FEATURES)],
                "classes": list(problem.classes),
                "positive": problem.positive,
                "metric": metric,
                "models": subsets(search.switches) if search.switches else MODELS,
                "cv": self.folds.cv,
                "outer_cv": self.folds.outer_cv,
                "units": [FOLDS] * self.folds.searches,
                "prediction_rows": len(problem.y),
                "select": search.select,
                "seed": seed,
            }
        )
        self._scorer = Scorer(self.plan)
        self.found = self._run(FINAL)
        self.chosen = answer.choose(self.plan, self.found.candidates).chosen

    def score(self, params: Params, train: Rows, on: Problem) -> float:
        """The score on another table of a configuration fitted on these rows."""
        return self._scorer.score(on.y, self._respond(params, train, on.X))[self.plan.metric]

    def luck(self, fresh: Problem) -> float:
        """How much better than they should some fixed configurations score on these folds."""
        X, y, metric = self.problem.X, self.problem.y, self.plan.metric
        errors = [
            self._scorer.score(y[test], self._respond(params, train, X[test]))[metric]
            - self.score(params, train, fresh)
            for params in PANEL
            for train, test in self.folds.outer or self.folds.inner(FINAL)
        ]
        return float(np.mean(errors))

    def bootstrap(self) -> Estimate:
        """The estimate of a study that has no outer loop."""
        return answer.estimate(self.plan, self.problem, self.folds, self.found.evidence())

    def nested(self) -> tuple[Estimate, list[tuple[Params, Rows]]]:
        """The nested estimate, and each outer fold's winner with its training rows."""
        assert self.folds.outer is not None
        units, winners = [], []
        for fold, (train, test) in enumerate(self.folds.outer):
            winner = answer.choose(self.plan, self._run(fold + 1).candidates).chosen
            key = UnitKey("outer", fold + 1, winner.trial, fold, 0)
            units.append(self._unit(key, winner.params, train, test))
            winners.append((winner.params, train))
        evidence = self.found.evidence(units)
        return answer.estimate(self.plan, self.problem, self.folds, evidence), winners

    def _respond(self, params: Params, train: Rows, new: Floats) -> Responses:
        values = predict(params, self.problem.X[train], self.problem.y[train], new)
        if self.plan.metric == "roc_auc":
            return {"decision_function": values}
        return {"predict": (values > 0.5).astype(np.intp) if self.plan.classes else values}

    def _unit(self, key: UnitKey, params: Params, train: Rows, test: Rows) -> KeptPredictions:
        responses = self._respond(params, train, self.problem.X[test])
        score = self._scorer.score(self.problem.y[test], responses)[self.plan.metric]
        kept = key.search == FINAL or key.purpose == "outer"
        return KeptPredictions(
            key=key, score=score, predictions=pack(test, responses) if kept else None
        )

    def _run(self, search: int) -> Found:
        resource, space = self.search.resource, joint_space(self.plan)
        full = _ROW_STEPS if resource == "rows" else FOLDS
        spec = PrunerSpec(type="halving" if resource else "none", min_step=1, max_step=full)
        kind = SamplerSpec.model_validate(self.search.sampler)
        sampler = make_sampler(kind, space, (self.plan.seed, search), by_folds=resource != "rows")
        found = Found(search, list(self.folds.inner(search)), make_pruner(spec, space), full)
        history = History()
        while (left := self.search.trials - len(history.trials)) > 0:
            count = min(left, _IN_FLIGHT) if sampler.adaptive else left
            leader = found.leader() if sampler.adaptive and resource == "folds" else None
            for joint in sampler.propose(history, count).params:
                curve = self._try(found, from_joint(joint), leader)
                number, (step, loss) = len(history.trials), curve[-1]
                if step == full:
                    history.record(Observation(number, joint, "complete", loss, curve))
                else:
                    history.record(Observation(number, joint, "pruned", None, curve))
        return found

    def _try(
        self, found: Found, params: Params, leader: answer.Candidate | None
    ) -> tuple[tuple[int, float], ...]:
        """As in the service, a trial is judged against all earlier ones, and the baseline never."""
        number, by_rows = len(found.candidates), self.search.resource == "rows"
        pruner = None if params["model"] == "baseline" else found.pruner
        opens_family = all(known.params["model"] != params["model"] for known in found.candidates)
        spared = opens_family and not by_rows and self.search.sampler not in ("grid", "random")
        scores: list[float] = []
        curve = []
        for step in (*(pruner.rungs(number) if pruner else ()), found.full):
            budget = step if by_rows and step < found.full else 0
            scores = [] if by_rows else scores
            for fold in range(len(scores), FOLDS if by_rows else step):
                train, test = found.splits[fold]
                if budget:
                    train = subsample(self.problem, train, step / found.full, self.plan.seed)
                key = UnitKey("search", found.search, number, fold, budget)
                found.units.append(unit := self._unit(key, params, train, test))
                scores.append(unit.score or 0.0)
            curve.append((step, loss := -float(np.mean(scores))))
            if pruner and step < found.full:
                verdict = pruner.judge(loss, found.peers.setdefault(step, []))
                insort(found.peers[step], loss)
                close = leader and contends(-loss, step, leader.fold_scores)
                if verdict and not (spared or close):
                    break
        found.candidates.append(answer.Candidate(number, params, step == found.full, -loss, scores))
        return tuple(curve)
