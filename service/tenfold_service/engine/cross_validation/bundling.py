"""Bundles units into jobs: large enough to outweigh their overhead, small enough to share out."""

import math
from collections import deque
from collections.abc import Hashable, Iterable
from typing import NamedTuple

from tenfold import limits
from tenfold.jobs import UnitKey

_SHORT_JOB_SECONDS = 0.05
_MIN_JOB_SECONDS = 0.02
"""A job is shorter than a short one only where a worker would otherwise have none."""
_USUAL_JOB_SECONDS = 1.0
_JOBS_A_SECOND = 20
"""With more workers than this, jobs grow longer, so that the server's load does not."""
_MAX_UNMEASURED = 4
"""Fits of unknown cost in one job. Any of them may take hours."""


class PendingUnit(NamedTuple):
    """A unit that should run, with what it takes to choose its job."""

    key: UnitKey
    shares: Hashable
    """Equal for units that one fit answers, if they are on the same fold."""
    seconds: float | None
    """Its expected cost; None if nothing like it has been measured, or infinite to run alone."""


def bundle(wanted: Iterable[PendingUnit], jobs: int, workers: int) -> list[list[UnitKey]]:
    """Up to `jobs` bundles, starting with the units that come first.

    Units that share a fit stay together. A job is filled from its first unit's fold, where the
    worker's cache of fitted prefixes hits, before it takes any from another.
    """
    groups: dict[Hashable, list[PendingUnit]] = {}
    for unit in wanted:
        groups.setdefault((_fold(unit.key), unit.shares), []).append(unit)
    folds: dict[Hashable, deque[list[PendingUnit]]] = {}
    for group in groups.values():
        folds.setdefault(_fold(group[0].key), deque()).append(group)
    seconds = (unit.seconds or 0.0 for group in groups.values() for unit in group)
    known = sum(filter(math.isfinite, seconds))
    # Two jobs for each worker, so that all of them finish at about the same time.
    longest = max(_USUAL_JOB_SECONDS, workers / _JOBS_A_SECOND)
    shortest = min(_SHORT_JOB_SECONDS, max(_MIN_JOB_SECONDS, known / workers))
    target = min(longest, max(shortest, known / (2 * workers)))
    unmeasured = sum(group[0].seconds is None for group in groups.values())
    guess = target / min(max(unmeasured // (2 * workers), 1), _MAX_UNMEASURED)

    def cost(group: list[PendingUnit]) -> float:
        return guess if group[0].seconds is None else sum(unit.seconds or 0.0 for unit in group)

    def fits(group: list[PendingUnit], job: list[UnitKey], room: float) -> bool:
        return cost(group) <= room + 1e-9 and len(job) + len(group) <= limits.BATCH

    bundles: list[list[UnitKey]] = []
    room = 0.0
    for first in groups.values():
        fold = folds[_fold(first[0].key)]
        if not fold or fold[0] is not first:
            continue  # already taken along with an earlier group of its fold
        if not bundles or not fits(first, bundles[-1], room):
            if len(bundles) >= jobs:
                break
            bundles.append([])
            room = target
        while fold and (not bundles[-1] or fits(fold[0], bundles[-1], room)):
            group = fold.popleft()
            bundles[-1] += [unit.key for unit in group[: limits.BATCH]]
            room -= cost(group)
    return bundles


def _fold(key: UnitKey) -> Hashable:
    return (
        key.purpose,
        key.search,
        key.fold,
        key.step,
        key.checksum if key.purpose == "learning" else 0,
    )
