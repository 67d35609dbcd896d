"""Group commit: requests that arrive during a transaction of their kind share the next one."""

import asyncio
from collections.abc import Callable, Hashable, Sequence
from concurrent.futures import ThreadPoolExecutor
from functools import partial
from typing import Any, TypeVar

T = TypeVar("T")
_Waiting = tuple[Any, asyncio.Future[Any]]

_MAX_AT_ONCE = 128
_THREADS = 200
"""Each study whose sampler is at work may hold one, and these must not use them all up."""


class GroupCommits:
    """Batches concurrent requests of one kind into a single transaction.

    A study's writes take turns anyway, so the more clients it has, the less each one costs.
    """

    def __init__(self) -> None:
        self._waiting: dict[Hashable, list[_Waiting]] = {}
        self._tasks: dict[Hashable, asyncio.Task[None]] = {}
        # Not FastAPI's threads: a call reaches one of those only after several turns of the loop.
        self._threads = ThreadPoolExecutor(_THREADS, "tenfold-commit")

    def close(self) -> None:
        """Wait for the transactions under way, and start no more."""
        self._threads.shutdown(cancel_futures=True)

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
        waiting, loop = self._waiting[call], asyncio.get_running_loop()
        try:
            while group := waiting[:_MAX_AT_ONCE]:
                del waiting[: len(group)]
                requests = [request for request, _ in group]
                try:
                    outcomes = await loop.run_in_executor(self._threads, commit, requests)
                except Exception as error:
                    outcomes = [error] * len(group)
                for (_, future), outcome in zip(group, outcomes, strict=True):
                    if not future.cancelled():
                        failed = isinstance(outcome, Exception)
                        (future.set_exception if failed else future.set_result)(outcome)
        finally:
            del self._waiting[call], self._tasks[call]
