import numpy as np
import pytest

from netsim.errors import InputError
from netsim.learning.data.labels import encode_labels
from tests.learning.data.helpers import make, refusal


@pytest.mark.parametrize(
    "labels",
    [
        ["b", "a", "c", "a"],
        [2, 1, 3, 1],
        [0.0, -1.0, 7.0, -1.0],
        [[0, 1, 0], [1, 0, 0], [0, 0, 1], [1, 0, 0]],
    ],
)
def test_classes_are_numbered_in_sorted_order(labels):
    numbers, classes = encode_labels(np.array(labels), None)
    assert (numbers.tolist(), classes) == ([1, 0, 2, 0], 3)


@pytest.mark.parametrize(
    ("labels", "task", "classes"),
    [
        ([0.5, 1.5, 0.5], None, None),
        ([0.5, 1.5, 0.5], "classification", 2),
        ([1, 2, 1], "regression", None),
        ([[1, 2], [3, 4]], None, None),
        (np.arange(1000) % 100, None, 100),
    ],
)
def test_the_task_follows_the_labels_unless_it_is_set(labels, task, classes):
    assert encode_labels(np.array(labels), task)[1] == classes


@pytest.mark.parametrize(
    ("labels", "task", "message"),
    [
        (18 + np.arange(1000) % 60, None, "could be classes or quantities"),
        (["a", "b", "a"], "regression", "needs numbers"),
        ([[1, 2], [3, 4]], "classification", "one label a sample"),
        ([1, 1, 1], None, "nothing to classify"),
        (["id1", "id2", "id3"], None, "nothing to classify"),
    ],
)
def test_labels_that_fit_no_task_are_refused(labels, task, message):
    with pytest.raises(InputError, match=message):
        encode_labels(np.array(labels), task)


def test_a_label_that_occurs_once_is_disclosed():
    data = make(source=lambda: (np.arange(21), ["hall", "yard"] * 10 + ["hal"]))
    assert data.notes == (
        "rare labels, which may be slips, are classes of their own: 'hal' (1 sample)",
    )


def test_a_test_set_with_hidden_labels_is_refused():
    x = np.arange(10)
    assert "no class of the test" in refusal(source=lambda: ((x, x % 2), (x, 0 * x - 1))).message
