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
        self._classes, self._samples = np.nonzero(truth.T)
        positives = truth.sum(0, dtype=np.int64)
        self._pairs = positives * (len(truth) - positives)
        # The samples of lower classes, and the pairs among a class's own, that a rank takes in.
        self._beside = positives * (np.arange(len(positives)) * len(truth) + positives / 2)
        self._offsets = np.arange(len(positives)) << 32

    def __call__(self, probabilities: np.ndarray) -> float:
        if not self._pairs.any():
            return math.nan
        # Floats that are not negative sort as their bits do, so that with the class's number above
        # those, one search finds all ranks.
        bits = np.ascontiguousarray(probabilities.T, np.float32).view(np.uint32)
        ranked = (np.sort(bits, axis=1) + self._offsets[:, None]).ravel()
        own = np.sort(bits[self._classes, self._samples] + self._offsets[self._classes])
        ranks = (ranked.searchsorted(own) + ranked.searchsorted(own, "right")) / 2
        wins = np.bincount(self._classes, ranks, len(self._pairs)) - self._beside
        return float(np.mean(wins[self._pairs > 0] / self._pairs[self._pairs > 0]))
