import numpy as np
import pandas as pd
import pytest

from tests.learning.data.helpers import load, make, random_images, refusal

X, Y = np.arange(20.0).reshape(10, 2), np.arange(10) % 2


@pytest.mark.parametrize(
    "result",
    [
        (X, Y),
        (X.tolist(), Y.tolist()),
        (list(X), Y),
        (pd.DataFrame(X).astype(object), pd.Series(Y)),
        {"X": X, "y": Y},
        {"x": X[:6], "y": Y[:6], "x_test": X[6:], "y_test": Y[6:]},
        {"trainX": X[:6], "trainY": Y[:6], "test_x": X[6:], "Ytest": Y[6:]},
        ((X[:6], Y[:6]), (X[6:], Y[6:])),
        {"x_train": X[:6], "y_train": Y[:6], "x_test": X[6:], "y_test": Y[6:]},
    ],
)
def test_a_function_may_return_any_usual_form(result):
    (view,), dataset = load(source=lambda: result)
    assert np.array_equal(view, X) and np.array_equal(dataset.labels, Y)


def test_a_list_of_arrays_is_a_list_of_views():
    data = make(2, source=lambda: ([X, random_images(10, 4, 4)], Y), layout="views")
    assert [view.shape for view in data.train.views] == [(8, 2), (8, 1, 4, 4)]
    assert data.native_bits == (16, 128)


def test_channels_may_come_first_or_last():
    images = random_images(10, 3, 6, 5)
    for given in (images, images.transpose(0, 2, 3, 1)):
        assert np.array_equal(load(source=lambda x=given: (x, Y))[0][0], images)


@pytest.mark.parametrize(
    ("result", "message"),
    [
        (None, "returned a NoneType"),
        ((X, Y[:9]), "9 and 10 samples"),
        ({"data": X, "y": Y}, "no array 'x'; it has data, y"),
        ((np.where(X == 7, np.nan, X), Y), "missing or infinite value at [3, 1]"),
        ((X * 1e300, Y), "missing or infinite value at [0, 1]"),
        ((X, ["a", None] * 5), "missing or infinite value at [1]"),
        (([[0.5], [2, 3]], [0, 1]), "not an array of numbers"),
        (([["a"]] * 10, Y), "not an array of numbers"),
        (([], []), "is empty"),
        (((X, Y), (X[:, :1], Y)), "but a test sample"),
        ((np.ones((10, 2, 2, 2, 2)), Y), "expected rows or images"),
    ],
)
def test_a_bad_result_is_refused(result, message):
    error = refusal(source=lambda: result)
    assert error.key == ("data", "source") and message in error.message


def test_a_fault_in_the_user_s_file_is_reported(tmp_path):
    (tmp_path / "mine.py").write_text("def load():\n    return 1 / 0\n")
    assert "raised ZeroDivisionError" in refusal(source=f"{tmp_path}/mine.py:load").message
    assert "did you mean 'load'" in refusal(source=f"{tmp_path}/mine.py:lod").message
