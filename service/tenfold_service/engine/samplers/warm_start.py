"""Warm starts: earlier studies choose a search's first trials, and then give way to its sampler."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import TYPE_CHECKING

import numpy as np

from tenfold.space import Space
from tenfold.wire import Params
from tenfold_service.engine.samplers.base import History, Observation, Proposal, Sampler
from tenfold_service.engine.samplers.dimensions import Array, NumericDimension
from tenfold_service.engine.samplers.encoding import Encoding
from tenfold_service.engine.samplers.history_arrays import HistoryArrays
from tenfold_service.engine.samplers.tracking import IncrementalView, ProposalBuilder, whole_space

if TYPE_CHECKING:
    from tenfold_service.engine.samplers.transfer import TransferModel

GUIDED_TRIALS = 40
"""From this trial on, a search's own results are all that counts."""


@dataclass(frozen=True)
class Source:
    """The trials of one earlier search. Only the order and spacing of its losses matter."""

    params: list[Params]
    losses: list[float]


def encoded(encoding: Encoding, source: Source) -> tuple[Array, Array]:
    """The rows and losses of those of a source's trials that say something about a space.

    A number beyond its range moves to the nearest end. Parameters that the space lacks are
    dropped, and so are trials with a choice that it lacks.
    """
    rows, losses = [], []
    ranges = {
        name: (axis.value(0), axis.value(1))
        for name, axis in zip(encoding.names, encoding.dimensions, strict=True)
        if isinstance(axis, NumericDimension)
    }
    for index, (params, loss) in enumerate(zip(source.params, source.losses, strict=True)):
        known = {name: value for name, value in params.items() if name in encoding.space}
        for name, (low, high) in ranges.items():
            if type(known.get(name)) in (int, float):
                known[name] = min(max(known[name], low), high)
        if known and (row := encoding.encode(known, index)) is not None:
            rows.append(row)
            losses.append(loss)
    if not rows:
        return np.empty((0, encoding.width)), np.empty(0)
    return encoding.repair(np.nan_to_num(np.array(rows))), np.array(losses)


class WarmStart:
    """A sampler that tries each source's best trial, and then asks a model built on the sources.

    The model chooses a trial only while the search's own results agree with the sources, and ever
    more rarely. Every other trial is left to the sampler inside, which sees no source.
    """

    def __init__(
        self,
        sampler: Sampler,
        space: Space,
        seed: tuple[int, int],
        sources: Sequence[Source],
        models_loss: bool,
    ) -> None:
        self._sampler, self._seed = sampler, seed
        self._encoding = Encoding(space)
        found = (encoded(self._encoding, source) for source in sources)
        self._sources = [(rows, losses) for rows, losses in found if len(rows)]
        self._modelled = [(rows, losses) for rows, losses in self._sources if np.ptp(losses) > 0]
        self._models_loss = models_loss and sampler.adaptive and bool(self._modelled)
        self._arrays = IncrementalView(lambda: HistoryArrays(self._encoding))
        self._tried = IncrementalView(lambda: whole_space(space))
        self._trials = 0

    @property
    def adaptive(self) -> bool:
        """Whether the sampler inside learns from results."""
        return self._sampler.adaptive

    @property
    def quick(self) -> bool:
        """False for as long as the model may be asked."""
        return self._sampler.quick and (not self._models_loss or self._trials >= GUIDED_TRIALS)

    def describe(self, history: History) -> str:
        """The name of the sampler inside."""
        return self._sampler.describe(history)

    def propose(self, history: History, count: int) -> Proposal:
        """New configurations, each chosen with the ones before it counted as pending."""
        self._trials = len(history.trials)
        if self._trials >= GUIDED_TRIALS:
            return self._sampler.propose(history, count)
        batch = ProposalBuilder(self._tried.of(history))
        added = np.empty((0, self._encoding.width))
        for number in range(self._trials, min(self._trials + count, GUIDED_TRIALS)):
            rows = self._candidates(history, number, added)
            row = next((row for row in rows if batch.add(self._encoding.decode(row))), None)
            if row is None:
                break
            added = np.vstack([added, row])
        if not batch.params:
            return self._sampler.propose(history, count)
        if len(batch.params) == count:
            return Proposal(batch.params)
        extended = History()
        for trial in history.trials:
            extended.record(trial)
        for params in batch.params:
            extended.record(Observation(len(extended.trials), params, "pending"))
        rest = self._sampler.propose(extended, count - len(batch.params))
        return Proposal([*batch.params, *rest.params], rest.exhausted)

    def _candidates(self, history: History, number: int, added: Array) -> Iterator[Array]:
        for rows, losses in self._sources:
            leaders = np.argsort(losses, kind="stable")[: 1 if self._models_loss else 3]
            yield from rows[leaders]
        if self._models_loss:
            arrays = self._arrays.of(history)
            pending = np.vstack([arrays.rows[arrays.pending()], added])
            rng = np.random.default_rng([*self._seed, number, 1])
            yield from self._model.candidates(arrays, pending, rng)

    @cached_property
    def _model(self) -> "TransferModel":
        from tenfold_service.engine.samplers.transfer import TransferModel  # loads SciPy

        return TransferModel(self._encoding, self._modelled)


def warm_started(
    sampler: Sampler,
    space: Space,
    seed: tuple[int, int],
    sources: Sequence[Source],
    models_loss: bool = True,
) -> Sampler:
    """The sampler, guided by the sources if there are any.

    Without `models_loss`, for a search that pursues more than one loss, they give only their best
    trials.
    """
    return WarmStart(sampler, space, seed, sources, models_loss) if sources and space else sampler
