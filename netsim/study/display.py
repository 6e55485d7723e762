"""Progress bars for a terminal, and an occasional line for a log file or a notebook."""

import time
from collections.abc import Hashable
from typing import Self

from rich.console import Console
from rich.progress import BarColumn, Progress, TextColumn, TimeElapsedColumn

_LOG_EVERY_S = 30.0


class Display:
    """Shows on standard error how far the trainings and the runs have come."""

    def __init__(self, quiet: bool) -> None:
        self._console = Console(
            stderr=True, quiet=quiet, force_jupyter=False, markup=False, emoji=False
        )
        self._bars = Progress(
            TextColumn("{task.description}"),
            BarColumn(),
            TextColumn("{task.fields[done]:,}/{task.total:,}"),
            TimeElapsedColumn(),
            console=self._console,
            transient=True,
            redirect_stdout=False,
            refresh_per_second=4,
            # Jupyter asks for colour, so rich takes it for a terminal; but it cannot redraw lines.
            disable=quiet or not self._console.file.isatty(),
        )
        self._tasks = [
            self._bars.add_task(name, total=0, done=0, visible=False)
            for name in ("Training", "Simulating")
        ]
        self._shares: list[dict[Hashable, float]] = [{}, {}]
        self._done = [0, 0]
        self._logged_s = time.monotonic()

    def __enter__(self) -> Self:
        self._bars.start()
        return self

    def __exit__(self, *_: object) -> None:
        if not self._bars.disable:
            self._bars.stop()

    def say(self, text: str) -> None:
        self._console.print(text, highlight=False, soft_wrap=True)

    def expect(self, trainings: int, runs: int) -> None:
        self._done = [0, 0]
        for task, total in zip(self._tasks, (trainings, runs), strict=True):
            self._bars.reset(task, total=total, visible=total > 0, done=0)

    def report(self, kind: str, job: Hashable, share: float) -> None:
        """A job has done `share` of its work. Any thread may say so."""
        self._shares[kind != "training"][job] = share
        self._update(kind != "training")

    def finish(self, kind: str, job: Hashable) -> None:
        self._shares[kind != "training"].pop(job, None)
        self._done[kind != "training"] += 1
        self._update(kind != "training")

    def _update(self, bar: int) -> None:
        done = self._done[bar]
        under_way = sum(self._shares[bar].copy().values())
        self._bars.update(self._tasks[bar], completed=done + under_way, done=done)
        if self._bars.disable and time.monotonic() > self._logged_s + _LOG_EVERY_S:
            self._logged_s = time.monotonic()
            shown = (task for task in self._bars.tasks if task.visible)
            self.say(", ".join(f"{task.description} {task.percentage:.0f}%" for task in shown))
