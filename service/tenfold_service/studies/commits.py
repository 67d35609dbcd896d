"""Group commit: requests that arrive during a study's transaction share its next one."""

import asyncio
from typing import Any, TypeVar

from anyio import to_thread

from tenfold_service.studies.ledger import Ledger, Operation

T = TypeVar("T")
_Waiting = tuple[Operation[Any], asyncio.Future[Any]]

_MOST_AT_ONCE = 32


class GroupCommits:
    """A study's writes take turns anyway, so the more clients it has, the less each one costs."""

    def __init__(self, ledger: Ledger) -> None:
        self._ledger = ledger
        self._waiting: dict[str, list[_Waiting]] = {}
        self._tasks: dict[str, asyncio.Task[None]] = {}

    async def run(self, name: str, operation: Operation[T]) -> T:
        """The operation's outcome, once it is durable. See `Ledger.together` for its contract."""
        outcome: asyncio.Future[T] = asyncio.get_running_loop().create_future()
        if name not in self._waiting:
            self._waiting[name] = []
            self._tasks[name] = asyncio.create_task(self._drain(name))
        self._waiting[name].append((operation, outcome))
        return await outcome

    async def _drain(self, name: str) -> None:
        waiting = self._waiting[name]
        try:
            while group := waiting[:_MOST_AT_ONCE]:
                del waiting[: len(group)]
                operations = [operation for operation, _ in group]
                try:
                    outcomes = await to_thread.run_sync(self._ledger.together, name, operations)
                except Exception as error:
                    outcomes = [error] * len(group)
                for (_, future), outcome in zip(group, outcomes, strict=True):
                    if not future.cancelled():
                        failed = isinstance(outcome, Exception)
                        (future.set_exception if failed else future.set_result)(outcome)
        finally:
            del self._waiting[name], self._tasks[name]
