"""The data and the model of pump-faults.yaml. The readings are synthetic: no pump was measured."""

import numpy as np
import pandas as pd
from torch import nn

PUMPS, SPELLS, RATE_HZ = 8, 36, 400
STATES = {"healthy": 0.82, "imbalance": 0.08, "bearing": 0.06, "cavitation": 0.04}


def readings():
    """A logger's table: three axes of vibration and the motor's current, with gaps."""
    rng = np.random.default_rng(0)
    return pd.concat([_pump(f"pump {number + 1}", rng) for number in range(PUMPS)])


def _pump(name, rng):
    spells = rng.choice(list(STATES), SPELLS, p=list(STATES.values()))
    state = np.repeat(spells, rng.integers(RATE_HZ // 2, RATE_HZ, SPELLS))
    time_s = np.arange(len(state)) / RATE_HZ
    turns, noise = rng.uniform(22, 28) * time_s, rng.standard_normal((5, len(state)))
    # An unbalanced rotor shakes once a turn, a damaged bearing rings 3.6 times a turn, and
    # cavitation hisses and makes the load unsteady.
    shaking = np.where(state == "imbalance", 1.2, 0.5)
    ringing = (state == "bearing") * 2 * np.exp(-4 * (3.6 * turns % 1)) * np.sin(900 * time_s)
    hissing = (state == "cavitation") * noise[4]
    channels = {
        "x_g": shaking * np.cos(2 * np.pi * turns) + 0.4 * noise[0] + ringing,
        "y_g": shaking * np.sin(2 * np.pi * turns) + 0.4 * noise[1],
        "z_g": 1 + 0.4 * noise[2] + ringing / 2 + 0.8 * hissing,
        "current_a": rng.uniform(11, 13) + 0.5 * noise[3] + 0.6 * hissing,
    }
    for values in channels.values():
        values[rng.random(len(values)) < 0.02] = np.nan  # single readings are lost
    table = pd.DataFrame({"pump": name, "time_s": time_s, **channels, "state": state})
    is_logging = np.repeat(rng.random(len(table) // 100 + 1) > 0.03, 100)  # and so are whole rows
    return table[is_logging[: len(table)]]


class Net(nn.Sequential):
    """Two 1-D convolutions of `width` and twice as many channels, averaged over time."""

    def __init__(self, shape, outputs, width, kernel):
        channels, _ = shape
        super().__init__(
            nn.Conv1d(channels, width, kernel, stride=2),
            nn.ReLU(),
            nn.Conv1d(width, 2 * width, kernel, stride=2),
            nn.ReLU(),
            nn.AdaptiveAvgPool1d(1),
            nn.Flatten(),
            nn.Linear(2 * width, outputs),
        )
