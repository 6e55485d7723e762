import numpy as np
import pytest
from sklearn.neighbors import KNeighborsClassifier

from netsim.learning.data.sources.localization import gaussian_field
from tests.learning.data.helpers import load, make

STILL = {"kind": "localization", "shadowing": False, "fading": False, "noise": "0 W"}


def test_gaussian_views_have_the_correlations_of_their_snr():
    data = make(3, source={"kind": "gaussian", "snr": [3, 0.25], "samples": 100_000})
    assert data.classes is None and data.label_scale == pytest.approx([1], abs=0.01)
    found = np.corrcoef(np.hstack([data.train.labels, *data.train.views]).T)
    assert found[0, 1:] ** 2 == pytest.approx([3 / 4, 1 / 5, 3 / 4], abs=0.01)
    assert found[1, 3] == pytest.approx(3 / 4, abs=0.01)


def test_readings_in_free_space_follow_friis():
    views, dataset = load(4, source={**STILL, "pathloss": "free-space", "samples": 500})
    for view, receiver_m in zip(views, [(100, 0), (0, 100), (-100, 0), (0, -100)], strict=True):
        path_m = np.hypot(np.linalg.norm(dataset.labels - receiver_m, axis=1), 10 - 1.5)
        expected_dbm = 23 - 32.45 - 20 * np.log10(3.5 * path_m)
        assert np.abs(view - expected_dbm[:, None]).max() < 0.51


def test_fading_is_rayleigh_and_noise_sets_a_floor():
    (still,), (faded,) = (load(1, source={**STILL, "fading": on})[0] for on in (False, True))
    fade_db = faded.astype(float) - still
    assert (fade_db.mean(), fade_db.std()) == pytest.approx((-2.507, 5.570), abs=0.1)
    (silent,), _ = load(1, source={**STILL, "tx_power": "-100 dBm", "noise": "-90 dBm"})
    assert silent.mean() == pytest.approx(-92.507, abs=0.1)


def test_shadowing_has_the_model_s_deviation():
    source = {**STILL, "pathloss": "log-distance", "side": 1000, "tx_power": "60 dBm"}
    (plain,), (shadowed,) = (load(1, source={**source, "shadowing": on})[0] for on in (False, True))
    assert np.std(shadowed.astype(float) - plain) == pytest.approx(6, rel=0.05)


def test_the_field_s_correlation_is_exponential():
    rng, points_m = np.random.default_rng(0), np.array([[0, 0], [5, 0], [6, 8], [0, 30]])
    fields = np.array([gaussian_field(points_m, 10, rng) for _ in range(2000)])
    assert np.cov(fields.T)[0] == pytest.approx(np.exp([0, -0.5, -1, -3]), abs=0.07)


def test_zones_tile_the_square_in_rows():
    position_m = load(source="localization")[1].labels
    column, row = np.digitize(position_m, [-50, 0, 50]).T
    zones = load(source={"kind": "localization", "zones": 4})[1].labels
    assert np.array_equal(zones, 4 * row + column)


def test_receivers_together_locate_better_than_any_alone():
    data = make(source={"kind": "localization", "zones": 3, "samples": 4000})
    assert data.native_bits == (64,) * 5
    train, test = (np.mean(part.views, axis=2).T for part in (data.train, data.test))

    def accuracy(receivers):
        model = KNeighborsClassifier(15).fit(train[:, receivers], data.train.labels)
        return model.score(test[:, receivers], data.test.labels)

    assert accuracy(slice(None)) > 1.5 * max(accuracy([node]) for node in range(5))
