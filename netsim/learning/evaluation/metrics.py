"""Macro-F1 and the area under the ROC curve, as scikit-learn defines them."""

import math

import numpy as np


def macro_f1(right: np.ndarray, predicted: np.ndarray, true: np.ndarray) -> float:
    """The mean of 2 TP / (2 TP + FP + FN), from each class's counts of samples.

    A class that is neither predicted nor true of any sample is left out.
    """
    either = predicted + true
    seen = either > 0
    return float(np.mean(2 * right[seen] / either[seen])) if seen.any() else math.nan


class Auc:
    """The mean over classes of the chance that one of its samples outscores one of the others.

    That is the Mann-Whitney statistic, in which a tie counts half. `truth` is (samples, classes);
    a class that is true of all samples or of none is left out.
    """

    def __init__(self, truth: np.ndarray) -> None:
        self._truth, self._samples = np.ascontiguousarray(truth.T), len(truth)
        positives = truth.sum(0, dtype=np.int64)
        pairs = positives * (len(truth) - positives)
        counted = pairs > 0
        # What one pair of a class adds to the result.
        self._worth = counted / (pairs.clip(min=1) * max(counted.sum(), 1))
        self._worth_by_positive = np.repeat(self._worth, positives)
        # The mean place of a class's samples in the sorted matrix, if all the others are above.
        least = np.arange(len(positives)) * len(truth) + (positives - 1) / 2
        self._least_places = np.repeat(least, positives)

    def __call__(self, probabilities: np.ndarray) -> float:
        if not self._worth.any():
            return math.nan
        # Floats from 0 to 1 sort as their bits do, and leave room for a last bit that tells the
        # class's own samples. One sort then gives their ranks, each above any others that it ties.
        keys = np.left_shift(np.asarray(probabilities, np.float32).view(np.uint32).T, 1, order="C")
        keys |= self._truth
        keys.sort()
        ranked = keys.ravel()
        places = np.flatnonzero(ranked.astype(np.uint8) & 1 == 1)
        auc = float((places - self._least_places) @ self._worth_by_positive)
        ties = places[ranked[places - 1] == ranked[places] - 1]
        for row in set((ties // self._samples).tolist()):
            tied = ranked[ties[ties // self._samples == row]]
            first, own, end = keys[row].searchsorted([tied - 1, tied, tied + 1])
            auc -= self._worth[row] * ((own - first) @ (end - own)) / 2
        return float(auc)
