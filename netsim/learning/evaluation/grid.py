"""Where a round is scored, for the schemes whose model changes with every step."""

import math

_FINE_GROWTH, _COARSE_GROWTH = 0.1, 0.5
_PASSES_IN_A_STEP = 3  # the backward pass costs about two forward ones


def scored_steps(steps: int, round: int, test_batches: float) -> list[int]:
    """The steps of `round`, counted from 1, after which netsim scores; the last is among them.

    A crossing is placed by its ratio to the training so far, so scorings are a tenth of that
    apart. They are up to a half apart while a scoring would cost more than the steps before it.
    """
    start, cuts = (round - 1) * steps, [0]
    while cuts[-1] < steps:
        done, left = start + cuts[-1], steps - cuts[-1]
        affordable = min(test_batches / _PASSES_IN_A_STEP, _COARSE_GROWTH * done)
        widest = max(math.floor(max(_FINE_GROWTH * done, affordable)), 1)
        cuts.append(cuts[-1] + left // math.ceil(left / widest))
    return cuts[1:]
