"""Group commit: requests that arrive during a transaction of their kind share the next one."""

import asyncio
from collections.abc import Callable, Hashable, Sequence
from functools import partial
from typing import Any, TypeVar

from anyio import to_thread

T = TypeVar("T")
_Waiting = tuple[Any, asyncio.Future[Any]]

_MAX_AT_ONCE = 128


class GroupCommits:
    """Batches concurrent requests of one kind into a single transaction.

    A study's writes take turns anyway, so the more clients it has, the less each one costs.
    """

    def __init__(self) -> None:
        self._waiting: dict[Hashable, list[_Waiting]] = {}
        self._tasks: dict[Hashable, asyncio.Task[None]] = {}

    async def run(
        self, commit: Callable[..., Sequence[T | Exception]], *arguments: Hashable, request: object
    ) -> T:
        """This request's part of `commit(*arguments, requests)`, which runs in a thread.

        `commit` gives an outcome for each request, or an exception to raise for that one alone.
        """
        outcome: asyncio.Future[T] = asyncio.get_running_loop().create_future()
        if (call := (commit, *arguments)) not in self._waiting:
            self._waiting[call] = []
            self._tasks[call] = asyncio.create_task(self._drain(call, partial(commit, *arguments)))
        self._waiting[call].append((request, outcome))
        return await outcome

    async def _drain(self, call: Hashable, commit: Callable[[list[Any]], Sequence[Any]]) -> None:
        waiting = self._waiting[call]
        try:
            while group := waiting[:_MAX_AT_ONCE]:
                del waiting[: len(group)]
                try:
                    outcomes = await to_thread.run_sync(commit, [request for request, _ in group])
                except Exception as error:
                    outcomes = [error] * len(group)
                for (_, future), outcome in zip(group, outcomes, strict=True):
                    if not future.cancelled():
                        failed = isinstance(outcome, Exception)
                        (future.set_exception if failed else future.set_result)(outcome)
        finally:
            del self._waiting[call], self._tasks[call]
