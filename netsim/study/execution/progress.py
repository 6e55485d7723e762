"""Progress bars for a terminal, and an occasional line for a log file or a notebook."""

import math
import threading
import time
from collections.abc import Callable, Hashable
from typing import Any, Self

from rich.console import Console
from rich.progress import BarColumn, Progress, Task, TextColumn, TimeElapsedColumn

OnScoring = Callable[[dict[str, Any]], object]

_LOG_EVERY_S = 30.0


def _bar(kind: str) -> int:
    return {"heat": 0, "training": 1}.get(kind, 2)


class ProgressDisplay:
    """Shows on standard error how far the tuning, the trainings and the runs have come."""

    def __init__(
        self, quiet: bool, on_scoring: OnScoring | None = None, trains: bool = True
    ) -> None:
        self._on_scoring, self._one_call = on_scoring, threading.Lock()
        self._callback_error: Exception | None = None
        self._console = Console(
            stderr=True, quiet=quiet, force_jupyter=False, markup=False, emoji=False
        )
        self._bars = Progress(
            TextColumn("{task.description}"),
            BarColumn(),
            TextColumn("{task.fields[done]:,}/{task.total:,}"),
            TimeElapsedColumn(),
            TextColumn("{task.fields[score]}", markup=False),
            console=self._console,
            transient=True,
            redirect_stdout=False,
            refresh_per_second=4,
            # Jupyter asks for colour, so rich takes it for a terminal; but it cannot redraw lines.
            disable=quiet or not self._console.file.isatty(),
        )
        self._names = "Tuning", "Training" if trains else "Recording", "Simulating"
        self._tasks = [
            self._bars.add_task(name, total=0, done=0, score="", visible=False)
            for name in self._names
        ]
        self._shares: list[dict[Hashable, float]] = [{}, {}, {}]
        self._done = [0, 0, 0]
        self._logged_s = time.monotonic()

    def __enter__(self) -> Self:
        self._bars.start()
        return self

    def __exit__(self, *_: object) -> None:
        if not self._bars.disable:
            self._bars.stop()

    def say(self, text: str) -> None:
        """Prints a line, unless the display is quiet."""
        self._console.print(text, highlight=False, soft_wrap=True)

    def expect(self, trainings: int, runs: int) -> None:
        """Starts the bars afresh, with these totals."""
        self._done = [0, 0, 0]
        for task, total in zip(self._tasks, (0, trainings, runs), strict=True):
            self._bars.reset(task, total=total, visible=total > 0, done=0, score="")

    def expect_more_seeds(self) -> None:
        """The bars will start afresh for the seeds that `repeat` adds, and say so."""
        for task, name in zip(self._tasks[1:], self._names[1:], strict=True):
            self._bars.update(task, description=f"{name} more seeds")

    def expect_another_training(self) -> None:
        """A replay has found that its training must go on."""
        total = self._bars.tasks[1].total or 0
        self._bars.update(self._tasks[1], total=total + 1, visible=True)

    def expect_heats(self, heats: int, later: int) -> None:
        """Adds a wave of `heats` to those that are done. About so many more will follow `later`."""
        self._bars.update(self._tasks[0], total=self._done[0] + heats + later, visible=True)

    def report(self, kind: str, unit: Hashable, share: float) -> None:
        """A work unit has done `share` of its work. Any thread may say so."""
        self._shares[_bar(kind)][unit] = share
        self._update(_bar(kind))

    def scored(self, kind: str, scoring: dict[str, Any], metric: str) -> None:
        """Shows a training's latest `metric`, and hands the scoring to the user's callback."""
        if metric in scoring and not math.isnan(scoring[metric]):
            text = f"{scoring['scheme']}, round {scoring['round']}: {metric} {scoring[metric]:.3g}"
            self._bars.update(self._tasks[_bar(kind)], score=text)
        with self._one_call:
            if self._on_scoring and not self._callback_error:
                try:
                    self._on_scoring(scoring)
                except Exception as error:
                    self._callback_error = error

    def raise_callback_error(self) -> None:
        """A callback runs amid a training, which is not to fail for its fault."""
        if self._callback_error:
            raise self._callback_error

    def finish(self, kind: str, unit: Hashable) -> None:
        """A work unit has ended."""
        self._bars.update(self._tasks[_bar(kind)], score="")
        self._shares[_bar(kind)].pop(unit, None)
        self._done[_bar(kind)] += 1
        self._update(_bar(kind))

    def _update(self, bar: int) -> None:
        done = self._done[bar]
        under_way = sum(self._shares[bar].copy().values())
        self._bars.update(self._tasks[bar], completed=done + under_way, done=done)
        if self._bars.disable and time.monotonic() > self._logged_s + _LOG_EVERY_S:
            self._logged_s = time.monotonic()
            shown = (task for task in self._bars.tasks if task.visible)
            self.say(", ".join(map(_line, shown)))


def _line(task: Task) -> str:
    score = task.fields["score"]
    return f"{task.description} {task.percentage:.0f}%" + (f" ({score})" if score else "")
