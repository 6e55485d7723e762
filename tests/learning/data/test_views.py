import numpy as np
import pandas as pd
import pytest

from tests.learning.data.helpers import make, random_images, refusal

NAMES = ["ap1", "ap2", "ap10", "Gyro x", "Gyro y", "apex"]


def sensors():
    return pd.DataFrame(np.random.default_rng(0).random((50, 6)), columns=NAMES), np.arange(50) % 2


def test_noise_cycles_over_the_nodes_and_is_independent():
    clean, noisy = make(), make(views={"kind": "noisy", "std": [0.5, 2, 0]})
    for before, after in ((clean.train, noisy.train), (clean.test, noisy.test)):
        noise = np.array([(view - before.views[0]).ravel() for view in after.views])
        assert noise.std(axis=1) == pytest.approx([0.5, 2, 0, 0.5, 2], rel=0.02)
        assert abs(np.corrcoef(noise[0], noise[3])[0, 1]) < 0.03
    assert noisy.native_bits == (2048, 2048, 512, 2048, 2048)


def test_a_node_s_noise_does_not_depend_on_how_many_nodes_there_are():
    assert np.array_equal(make(2, views="noisy").test.views[1], make(views="noisy").test.views[1])


def test_views_that_cannot_fit_in_memory_are_refused_beforehand():
    images = random_images(10, 1000, 1000)
    error = refusal(10**6, source=lambda: (images, [0, 1] * 5), views="noisy", layout="views")
    assert error.key == ("data", "views") and "40 TB" in error.message


@pytest.mark.parametrize(
    ("groups", "columns"),
    [
        (None, [[0, 1], [2], [3], [4], [5]]),
        (2, [[0, 1, 2], [3, 4, 5]]),
        ("each", [[0], [1], [2], [3], [4], [5]]),
        ("prefix", [[0, 1, 2], [3, 4], [5]]),
        ([["ap2", "AP1"], "gyro"], [[1, 0], [3, 4]]),
        (["ap", "ap?", ["*x", "apex"]], [[0, 1, 2], [0, 1], [3, 5]]),
    ],
)
def test_column_groups(groups, columns):
    (clean,) = make(source=sensors).test.views
    data = make(source=sensors, views={"kind": "columns", "groups": groups})
    assert [view.tolist() for view in data.test.views] == [clean[:, c].tolist() for c in columns]


def test_columns_without_names_are_numbered_from_zero():
    (view,) = make(views={"kind": "columns", "groups": [[9, 63]]}).test.views
    assert np.array_equal(view, make().test.views[0][:, 0, [1, 7], [1, 7]])


def test_an_unknown_column_is_refused_with_the_nearest_name():
    error = refusal(source=sensors, views={"kind": "columns", "groups": ["ap1", ["apx"]]})
    assert error.key == ("data", "views", "groups", 1) and "did you mean 'apex'" in error.message


@pytest.mark.parametrize(("nodes", "grid", "across"), [(6, None, 2), (6, [2, 3], 3), (5, None, 1)])
def test_patches_tile_the_image_in_reading_order(nodes, grid, across):
    data = make(nodes, views={"kind": "patches", "grid": grid})
    rows = [list(data.test.views[start : start + across]) for start in range(0, nodes, across)]
    assert np.array_equal(np.block(rows), make().test.views[0])
    assert sum(data.native_bits) == 512


def test_patches_need_images_with_enough_pixels():
    assert "needs images" in refusal(source=sensors, views="patches").message
    assert refusal(11, views="patches").key == ("data", "views", "grid")
