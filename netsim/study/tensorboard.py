"""Writes scorings for TensorBoard."""

import os
import re
import time
from collections.abc import Mapping
from pathlib import Path
from typing import Any

from netsim.errors import InputError
from netsim.trace.tables import SCORES

_STEPS_A_ROUND = 1000


class TensorBoard:
    """An `on_scoring` that gives each training a run in `folder`. A round is 1,000 steps."""

    def __init__(self, folder: str | os.PathLike[str]) -> None:
        self._folder = Path(folder).expanduser()
        self._file = f"events.out.tfevents.{time.time():.0f}.{os.getpid()}"
        try:
            from tensorboard.compat.proto.event_pb2 import Event
            from tensorboard.summary.writer.record_writer import RecordWriter

            self._folder.mkdir(parents=True, exist_ok=True)
        except ImportError:
            message = "needs TensorBoard; install it with: pip install tensorboard"
            raise InputError(message, place="--tensorboard") from None
        except OSError as error:
            raise InputError(f"cannot be a folder: {error.strerror}", place=str(folder)) from None
        self._event, self._writer = Event, RecordWriter

    def __call__(self, scoring: Mapping[str, Any]) -> None:
        step = round(_STEPS_A_ROUND * scoring["progress"])
        event = self._event(wall_time=time.time(), step=step)
        for name in SCORES:
            if name in scoring:
                event.summary.value.add(tag=name, simple_value=scoring[name])
        scheme = re.sub(r"[^\w-]", "_", scoring["scheme"])
        run = self._folder / scheme / f"seed-{scoring['seed']}-{scoring['training'][:8]}"
        run.mkdir(parents=True, exist_ok=True)
        # A sweep has thousands of trainings, so no file stays open.
        with (run / self._file).open("ab") as file:
            self._writer(file).write(event.SerializeToString())
