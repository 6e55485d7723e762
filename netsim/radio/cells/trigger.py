"""When a terminal changes cells: event A3 of TS 38.331, 5.5.4.4.

    strongest other cell > own cell + hysteresis, without a break for time_to_trigger

A cell's strength is its station's mean power at the terminal, which holds for a step of the nodes'
movement. A terminal whose own cell is gone, or out of range, moves at once. Nothing here depends on
what is sent, so every scheme meets the same handovers.
"""

import math

import numpy as np

from netsim.radio import channel
from netsim.radio.layout import RadioLayout

_period_at = channel.period_at.py_func  # type: ignore[attr-defined]


class Trigger:
    """`serving` has each terminal's cell. Nothing can change before `next_s`."""

    def __init__(self, layout: RadioLayout) -> None:
        assert layout.coverage and layout.coverage.plan.settings.handover
        self._layout, self._coverage = layout, layout.coverage
        self._settings = layout.coverage.plan.settings.handover
        self.serving = layout.serving_cells
        self._open = np.ones(len(layout.coverage.stations), bool)
        self._since_s = np.full(len(self.serving), np.inf)
        tracks = layout.radios.tracks.values()
        self.rest_s = max((np.inf if t.closed else t.times_s[-1] for t in tracks), default=0.0)
        """When the last node stops."""
        self._first_step = -1
        self.next_s = 0.0 if tracks else math.inf

    def set_open(self, is_open: np.ndarray, now_s: float) -> None:
        """From now on, terminals can be only in these cells."""
        if (is_open != self._open).any():
            self._open, self._first_step, self.next_s = is_open, -1, now_s

    def advance(self) -> np.ndarray:
        """Go on to `next_s`, and return the terminals that change cells then."""
        now_s, step_s, settings = self.next_s, self._coverage.step_s, self._settings
        step = _period_at(now_s, step_s)
        row = step % self._coverage.block_steps
        if step - row != self._first_step:
            self._compare(step - row)
        self._since_s = np.where(self._better[row], np.minimum(self._since_s, now_s), np.inf)
        due = self._since_s + settings.time_to_trigger <= now_s
        moving = np.flatnonzero(due | self._lost[row])
        if len(moving):
            self.serving = self.serving.copy()
            self.serving[moving], self._since_s[moving] = self._best[row, moving], np.inf
            self._compare(step - row)

        changes = (self._better[row + 1 :] != self._better[row]) | self._lost[row + 1 :]
        ahead = 1 + np.append(changes.any(-1), True).argmax()
        look_s = (step + ahead) * step_s if now_s < self.rest_s + step_s else math.inf
        self.next_s = float(min(look_s, self._since_s.min() + settings.time_to_trigger))
        return moving

    def _compare(self, first_step: int) -> None:
        """By step of a block and terminal: the best cell, and how its own compares with that."""
        cells, gain_db, level_db = self._coverage.reception(first_step)
        level_db = np.where(self._open[cells], level_db, -np.inf)
        own_db = np.where(cells == self.serving[:, None], level_db, -np.inf).max(-1)
        best = level_db.argmax(-1)
        best_gain_db = np.take_along_axis(gain_db, best[..., None], -1)[..., 0]
        layout, terminals = self._layout, np.arange(len(cells))
        paths = layout.start._replace(gain_db=best_gain_db)
        closes = np.maximum(*(layout.shortfall_db(paths, way) for way in layout.cell_links)) <= 0
        self._first_step, self._best = first_step, cells[terminals, best]
        self._better = closes & (level_db.max(-1) > own_db + self._settings.hysteresis)
        self._lost = self._better & (own_db == -np.inf)
