"""Random search (Bergstra and Bengio, 2012), without repeats."""

import hashlib
import struct

from tenfold.space import Space
from tenfold.wire import Params
from tenfold_service.engine.samplers.base import History, Proposal
from tenfold_service.engine.samplers.dimensions import dimension
from tenfold_service.engine.samplers.tracking import IncrementalView, ProposalBuilder, whole_space

_ATTEMPTS = 40


class RandomDraws:
    """Random configurations, each a function of the seed and the trial's number."""

    def __init__(self, space: Space, seed: tuple[int, int]) -> None:
        self._parameters = [(name, p, bool(p.when), dimension(p).draw) for name, p in space.items()]
        self._seed = seed
        self._words = struct.Struct(f"<{len(space)}Q")

    def fill(self, batch: ProposalBuilder, first: int, count: int) -> None:
        """Add new configurations for `count` trials from number `first`, while any are left."""
        for number in range(first, first + count):
            if (untried := batch.next_untried()) is None:
                return
            if not any(batch.add(self.draw(number, attempt)) for attempt in range(_ATTEMPTS)):
                batch.add(untried)

    def draw(self, number: int, attempt: int) -> Params:
        """A configuration for this trial, which may have been tried. Each attempt gives another."""
        # A hash costs a tenth of what seeding a generator for each trial would.
        digest = hashlib.shake_128(b"%d %d %d %d" % (*self._seed, number, attempt))
        words = self._words.unpack(digest.digest(self._words.size))
        params: Params = {}
        for (name, parameter, conditional, draw), word in zip(self._parameters, words, strict=True):
            if not conditional or parameter.is_active(params):
                params[name] = draw(word / 2**64)
        return params


class RandomSampler:
    """A sampler that draws each parameter uniformly on its own scale."""

    adaptive = False
    quick = True

    def __init__(self, space: Space, seed: tuple[int, int]) -> None:
        self._draws = RandomDraws(space, seed)
        self._tried = IncrementalView(lambda: whole_space(space))

    def describe(self, history: History) -> str:
        """The method's name."""
        return "random"

    def propose(self, history: History, count: int) -> Proposal:
        """The next `count` draws, however requests are batched."""
        batch = ProposalBuilder(self._tried.of(history))
        self._draws.fill(batch, len(history.trials), count)
        return Proposal(batch.params, exhausted=batch.next_untried() is None)
