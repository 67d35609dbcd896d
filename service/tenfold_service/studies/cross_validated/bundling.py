"""Bundles units into jobs: large enough to drown the overhead, small enough to spread."""

import math
from collections import deque
from collections.abc import Hashable, Iterable
from typing import NamedTuple

from tenfold import limits
from tenfold.jobs import UnitKey

_SHORTEST_JOB_SECONDS = 0.1
_USUAL_JOB_SECONDS = 1.0
_JOBS_A_SECOND = 20
"""With more workers than this, jobs grow longer, so that the server's load does not."""


class Wanted(NamedTuple):
    """A unit that should run."""

    key: UnitKey
    shares: Hashable
    """Equal for units that one fit answers, if they are on the same fold."""
    seconds: float | None
    """What it is expected to cost; None if nothing like it has been measured."""


def bundle(wanted: Iterable[Wanted], jobs: int, workers: int) -> list[list[UnitKey]]:
    """Up to `jobs` bundles, starting with the units that come first.

    Units that share a fit stay together. A job is filled from its first unit's fold, where the
    worker's cache of fitted prefixes hits, before it takes any from another.
    """
    groups: dict[Hashable, list[Wanted]] = {}
    for unit in wanted:
        groups.setdefault((_fold(unit.key), unit.shares), []).append(unit)
    folds: dict[Hashable, deque[list[Wanted]]] = {}
    for group in groups.values():
        folds.setdefault(_fold(group[0].key), deque()).append(group)
    known = sum(unit.seconds or 0.0 for group in groups.values() for unit in group)
    # Two jobs for each worker, so that all of them finish at about the same time.
    longest = max(_USUAL_JOB_SECONDS, workers / _JOBS_A_SECOND)
    target = min(longest, max(_SHORTEST_JOB_SECONDS, known / (2 * workers)))

    bundles: list[list[UnitKey]] = []
    room = 0.0
    for first in groups.values():
        fold = folds[_fold(first[0].key)]
        if not fold or fold[0] is not first:
            continue  # already taken along with an earlier group of its fold
        if not bundles or not _fits(first, bundles[-1], room):
            if len(bundles) >= jobs:
                break
            bundles.append([])
            room = target
        while fold and (not bundles[-1] or _fits(fold[0], bundles[-1], room)):
            group = fold.popleft()
            bundles[-1] += [unit.key for unit in group[: limits.BATCH]]
            room -= _cost(group)
    return bundles


def _fold(key: UnitKey) -> Hashable:
    return key.purpose, key.search, key.fold, key.step if key.purpose != "curve" else 0


def _cost(group: list[Wanted]) -> float:
    return sum(math.inf if unit.seconds is None else unit.seconds for unit in group)


def _fits(group: list[Wanted], job: list[UnitKey], room: float) -> bool:
    return _cost(group) <= room and len(job) + len(group) <= limits.BATCH
