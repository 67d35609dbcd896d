"""Whatever clients and users do to an ask/tell study, it ends, and reads back as it was."""

from contextlib import suppress
from random import Random

from tenfold.errors import Conflict
from tests.engine.driving import Store
from tests.engine.test_runs import ask, later, study_of, tell

PRUNERS = [None, "none", "median", {"type": "halving", "factor": 2, "max_step": 4}]
ACTS = {"ask": 20, "value": 30, "step": 8, "error": 5, "release": 3, "pruned": 1}
ACTS |= {"wait": 2, "void": 2, "retry": 5, "pause": 1, "change": 3, "restart": 3}


def random_spec(random):
    optional = {"folds": random.choice([2, 5, 9]), "constraints": {"gb": {"max": 0.7}}}
    limits = {"plateau": 3, "parallel": 2, "run_seconds": 150}
    spec = {"space": {"x": {"type": "int", "low": 0, "high": random.choice([2, 50])}}}
    if random.random() < 0.2:
        spec["objectives"] = {"a": "minimize", "b": "maximize"}
    else:
        optional |= {"outer_folds": 2, "confirm": 2}
        limits["target"] = 0.3
    budget = {"trials": 5} | {key: v for key, v in limits.items() if random.random() < 0.3}
    spec |= {key: value for key, value in optional.items() if random.random() < 0.6}
    return spec | {"budget": budget, "pruner": random.choice(PRUNERS)}


class Walk:
    def __init__(self, seed):
        self.random, self.store, self.held = Random(seed), Store(), []
        self.study = study_of(**random_spec(self.random))

    def result(self):
        a, b, gb = (self.random.random() for _ in range(3))
        value = {"values": {"a": a, "b": b}} if self.study.spec.objectives else {"value": a}
        return value | {"metrics": {"gb": gb}}

    def report(self, act):
        run = self.random.choice(self.held)
        if act != "step" and self.random.random() < 0.9:  # or else it reports again later
            self.held.remove(run)
        entries = {"value": self.result(), "error": {"error": "It crashed."}}
        entries["step"] = self.result() | {"step": self.random.randint(1, 4)}
        tell(self.study, run, **entries.get(act, {act: True}))

    def restart(self):
        before, self.study = self.study, self.store.restart(self.study)
        if before.status.state == "complete":
            assert self.study.result() == before.result()

    def act(self, act):
        study = self.study
        ended = [t for t in study.final.trials if not (t.is_open or t.voided)]
        if act == "ask":
            self.held += ask(study, self.random.randint(1, 6), lease_seconds=100).trials
        elif act == "wait":
            later(study, 80)
        elif act == "void" and ended:
            (trial := self.random.choice(ended)).void(study.now, "It leaked.")
            study.final.save(trial)
            study.reopen()
            self.restart()
        elif act == "retry":
            study.retry_failed()
            study.resume()
        elif act == "pause":
            study.pause()
        elif act == "change":
            self.study = self.store.restart(study, pruner=self.random.choice(PRUNERS))
            self.study.reopen()
        elif act == "restart":
            self.restart()
        elif act != "void" and self.held:
            self.report(act)
        self.study.advance()

    def run_to_the_end(self):
        self.study.resume()
        later(self.study, 200)
        waits = 0
        while (reply := ask(self.study, 4)).status != "finished":
            waits = 0 if reply.trials else waits + 1
            assert waits < 3, "It waits, though nothing is running."
            for run in reply.trials:
                tell(self.study, run, **self.result())


def test_a_study_ends_with_its_best_feasible_trial():
    for seed in range(100):
        walk = Walk(seed)
        for act in walk.random.choices(list(ACTS), ACTS.values(), k=walk.random.randint(10, 80)):
            with suppress(Conflict):
                walk.act(act)
        walk.run_to_the_end()
        walk.restart()
        trials, best = walk.study.final.trials, walk.study.result().best
        values = [t.value for t in trials if t.state == "complete" and t.feasible is not False]
        if not walk.study.spec.objectives:
            assert (best and best.value) == min(values, default=None), seed
        assert len(trials) <= 5, seed
