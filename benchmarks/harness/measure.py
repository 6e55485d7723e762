"""Runs a case's contenders, each in a fresh process, and gathers their figures."""

import contextlib
import json
import os
import signal
import subprocess
import sys
import tempfile
import threading
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

import psutil

from benchmarks.harness import Case, Contender, environments

MEMORY_INTERVAL_S = 0.25


class ContenderFailed(Exception):
    """The contender's process ended without figures. The text is the end of its output."""


@dataclass
class Entry:
    """What a contender did in a case: a dict of figures for each repeat, or why there is none."""

    runs: list[dict[str, Any]] = field(default_factory=list)
    setting: dict[str, Any] = field(default_factory=dict)
    versions: dict[str, str] = field(default_factory=dict)
    skipped: str | None = None
    failed: bool = False

    def values(self, figure: str) -> list[Any]:
        return [run[figure] for run in self.runs if figure in run]


def measure(case: Case, only: Sequence[str] = (), repeats: int | None = None) -> dict[str, Entry]:
    """Each contender's entry. A contender that fails does not stop the others."""
    entries = {c.name: Entry(skipped=_obstacle(c, only)) for c in case.contenders}
    for _ in range(repeats or case.repeats):
        for contender in case.contenders:
            entry = entries[contender.name]
            if entry.skipped or entry.failed or (contender.once and entry.runs):
                continue
            try:
                _add_run(entry, contender, case)
            except ContenderFailed as error:
                print(f"{case.name}: {contender.name} failed\n{error}", file=sys.stderr)
                entries[contender.name] = Entry(failed=True)
    return entries


def _obstacle(contender: Contender, only: Sequence[str]) -> str | None:
    if only and contender.name not in only:
        return "not asked for"
    if contender.loopback_only and (reason := environments.namespace_obstacle()):
        return reason
    return contender.obstacle()


def _add_run(entry: Entry, contender: Contender, case: Case) -> None:
    """The first repeat tries every setting; later ones keep to the fastest."""
    tried = []
    for setting in [entry.setting] if entry.runs else contender.settings:
        figures = run_once(contender, setting)
        shown = {k: float(f"{v:.4g}") if isinstance(v, float) else v for k, v in figures.items()}
        print(f"{case.name}: {contender.name} {setting or ''} {shown}", file=sys.stderr)
        tried.append((dict(setting), figures))
    entry.setting, figures = min(tried, key=lambda trial: trial[1]["seconds"])
    entry.runs.append(figures)
    entry.versions = environments.versions(contender.environment)


def run_once(contender: Contender, setting: Mapping[str, Any]) -> dict[str, Any]:
    with tempfile.TemporaryDirectory() as temporary:
        out, log, work = (Path(temporary, name) for name in ("figures.json", "log", "work"))
        work.mkdir()
        command = [
            *(environments.LOOPBACK_ONLY if contender.loopback_only else []),
            *(str(environments.python(contender.environment)), "-m", "benchmarks.harness.child"),
            *(contender.function, json.dumps({**contender.arguments, **setting}), str(out)),
        ]
        with log.open("w") as output:
            process = subprocess.Popen(
                command,
                cwd=work,
                env=environments.variables(),
                stdout=output,
                stderr=output,
                start_new_session=True,
            )
        peak_bytes = _wait(process)
        if not out.exists():
            raise ContenderFailed(log.read_text(errors="replace")[-3000:])
        figures = json.loads(out.read_text())
        return {"peak_gb": max(figures.pop("peak_gb"), peak_bytes / 1e9), **figures}


def _wait(process: subprocess.Popen[bytes]) -> int:
    """Waits for a process, and ends whatever it left running.

    Gives the most bytes that it and its children were seen to hold together. The kernel keeps no
    such peak, so it has to be sampled.
    """
    root, done, sums = psutil.Process(process.pid), threading.Event(), [0]

    def sample() -> None:
        while not done.wait(MEMORY_INTERVAL_S):
            with contextlib.suppress(psutil.Error):
                sums.append(sum(p.memory_info().rss for p in [root, *root.children(True)]))

    threading.Thread(target=sample, daemon=True).start()
    try:
        process.wait()
    finally:
        done.set()
        with contextlib.suppress(ProcessLookupError):
            os.killpg(process.pid, signal.SIGKILL)
    return max(sums)
