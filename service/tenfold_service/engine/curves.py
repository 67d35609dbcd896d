"""Learning curves, joined across attempts."""

from collections.abc import Callable

from tenfold_service.engine.records import StepValue


class Curve:
    """The points of one run, or of a trial as a whole.

    An attempt may go on from a checkpoint. So the curve has the latest attempt's points, after
    those that earlier attempts reported before its first step.
    """

    def __init__(self, loss: Callable[[StepValue], float]) -> None:
        self._loss = loss
        self._attempts: dict[int, dict[int, StepValue]] = {}
        self._points: list[StepValue] = []
        self._losses: list[tuple[int, float]] = []
        self._is_joined = True

    def add(self, point: StepValue) -> None:
        """Take in a point. It replaces the one that its attempt had at that step."""
        self._attempts.setdefault(point.attempt, {})[point.step] = point
        last = self._points[-1] if self._points else None
        if last and (point.step <= last.step or point.attempt < last.attempt):
            self._is_joined = False
        else:
            self._points.append(point)
            self._losses.append((point.step, self._loss(point)))

    def at(self, attempt: int, step: int) -> StepValue | None:
        """What an attempt reported at a step."""
        return self._attempts.get(attempt, {}).get(step)

    @property
    def points(self) -> list[StepValue]:
        """The joined curve, by rising step."""
        self._join()
        return self._points

    @property
    def losses(self) -> list[tuple[int, float]]:
        """The joined curve as steps and losses."""
        self._join()
        return self._losses

    def _join(self) -> None:
        if self._is_joined:
            return
        points: list[StepValue] = []
        for _, by_step in sorted(self._attempts.items()):
            steps = sorted(by_step)
            points = [p for p in points if p.step < steps[0]] + [by_step[step] for step in steps]
        self._points, self._is_joined = points, True
        self._losses = [(point.step, self._loss(point)) for point in points]
