import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from tests.learning.data.helpers import identities, make, numbered, refusal

PARTITIONS = st.one_of(
    st.sampled_from(["iid", "features", "column"]),
    st.builds(dict, kind=st.just("labels"), per_node=st.integers(1, 10)),
    st.builds(dict, kind=st.just("dirichlet"), alpha=st.floats(1e-300, 1e9)),
)


@given(PARTITIONS, st.integers(1, 40), st.integers(0, 99))
def test_every_training_sample_has_one_holder_and_every_node_a_sample(partition, nodes, seed):
    data = make(nodes, seed, source=numbered(writer_id=np.arange(1000) // 20), partition=partition)
    assert len(data.train_shares) == len(data.test_shares) == nodes
    assert min(map(len, data.train_shares)) > 0
    assert np.array_equal(np.sort(np.concatenate(data.train_shares)), np.arange(len(data.train)))


def test_iid_shares_are_equal_and_mixed_though_the_source_is_sorted():
    data = make(3, source=lambda: (np.arange(1000), np.arange(1000) // 250))
    assert sorted(map(len, data.train_shares)) == [266, 267, 267]
    assert sorted(map(len, data.test_shares)) == [66, 67, 67]
    assert all(np.bincount(data.train.labels[share]).min() > 45 for share in data.train_shares)


@pytest.mark.parametrize("seed", range(5))
def test_label_skew_covers_all_classes_and_shares_each_equally(seed):
    data = make(4, seed, source=numbered(), partition={"kind": "labels", "per_node": 3})
    counts = np.array([np.bincount(data.train.labels[s], minlength=10) for s in data.train_shares])
    assert list((counts > 0).sum(axis=1)) == [3] * 4 and list(counts.sum(axis=0)) == [80] * 10
    assert all(np.ptp(column[column > 0]) <= 1 for column in counts.T)
    for held, share in zip(counts > 0, data.test_shares, strict=True):
        assert np.array_equal(share, np.flatnonzero(held[data.test.labels]))
    assert data.notes == ()


def test_classes_that_nobody_holds_are_withheld_from_every_scheme_and_disclosed():
    data = make(2, source=numbered(), partition={"kind": "labels", "per_node": 3})
    assert (len(set(data.train.labels)), len(set(data.test.labels))) == (6, 10)
    assert "4 of the test set's classes" in data.notes[0]


def test_label_skew_with_too_few_samples_is_disclosed_or_refused():
    rare = np.repeat([0, 1], [98, 2])
    data = make(source=lambda: (np.arange(100), rare), partition={"kind": "labels", "per_node": 2})
    assert "3 of 5 nodes hold fewer than 2 classes" in data.notes[0]
    for nodes, per_node in ((40, 1), (5, 3)):
        partition = {"kind": "labels", "per_node": per_node}
        error = refusal(nodes, source=lambda: (np.arange(100), rare), partition=partition)
        assert error.key == ("data", "partition", "per_node")


@pytest.mark.parametrize("alpha", [0.3, 3])
def test_dirichlet_proportions_have_the_variance_of_the_distribution(alpha):
    data = make(10, source=numbered(100_000, 200), partition={"kind": "dirichlet", "alpha": alpha})
    train, test = (
        np.array([np.bincount(samples.labels[share], minlength=200) for share in shares])
        for samples, shares in ((data.train, data.train_shares), (data.test, data.test_shares))
    )
    assert np.var(train / 400) == pytest.approx(0.1 * 0.9 / (10 * alpha + 1), rel=0.1)
    assert np.abs(train / 400 - test / 100).max() < 1 / 100 + 1 / 400


def test_200_samples_over_50_nodes_at_a_tiny_alpha_are_repaired_and_disclosed():
    data = make(50, source=numbered(250), partition={"kind": "dirichlet", "alpha": 0.01})
    assert min(map(len, data.train_shares)) == 1 and sum(map(len, data.train_shares)) == 200
    assert "data.partition.alpha = 0.01" in data.notes[0]
    assert min(map(len, data.test_shares)) == 0


def test_more_nodes_than_samples_is_refused_with_the_keys():
    error = refusal(201, source=numbered(250), partition={"kind": "dirichlet", "alpha": 1})
    assert error.key == ("data", "partition") and "network.topology" in error.message


def test_a_column_keeps_each_writer_on_one_node_and_splits_it_in_proportion():
    source = numbered(writer_id=np.arange(1000) // 40)
    data = make(source=source, partition="column", split={"test": 0.25})
    train, test = identities(data)
    for own_train, own_test in zip(data.train_shares, data.test_shares, strict=True):
        writers, counts = np.unique(train[own_train] // 40, return_counts=True)
        assert list(counts) == [30] * 5
        assert np.array_equal(np.sort(test[own_test] // 40), np.repeat(writers, 10))


def test_only_the_writers_that_were_drawn_are_used():
    source = numbered(writer_id=np.arange(1000) // 40)
    data = make(3, source=source, partition={"kind": "column", "per_node": 2})
    assert list(map(len, data.train_shares)) == [64] * 3 and len(data.test) == 48
    error = refusal(13, source=source, partition={"kind": "column", "per_node": 2})
    assert "26 distinct values of 'writer_id', but there are 25" in error.message
    assert refusal(26, source=source, partition="column").key == ("data", "partition", "column")


def test_feature_skew_gives_a_node_one_transform_for_training_and_testing():
    plain, skewed = make(source=numbered()), make(source=numbered(), partition="features")
    gains = []
    for train, test in zip(skewed.train_shares, skewed.test_shares, strict=True):
        line = np.polyfit(plain.train.views[0][train, 0], skewed.train.views[0][train, 0], 1)
        expected = np.polyval(line, plain.test.views[0][test, 0])
        assert skewed.test.views[0][test, 0] == pytest.approx(expected, abs=1e-5)
        gains.append(line[0])
    assert 1.2 < max(gains) / min(gains) <= 4
    assert skewed.train.views[0].std() == pytest.approx(1, abs=1e-5)


def test_feature_skew_turns_each_node_s_images_by_its_own_angle():
    bars = np.zeros((200, 21, 21))
    bars[:, 10, 3:18] = 1
    partition = {"kind": "features", "rotation_deg": 40, "gain": 1, "offset": 0}
    data = make(20, source=lambda: (bars, np.arange(200) % 2), partition=partition)
    angles_deg = []
    for share in data.train_shares:
        images = data.train.views[0][share, 0]
        assert (images == images[0]).all()
        rows, columns = np.nonzero(images[0] > images[0].max() / 3)
        angles_deg.append(np.degrees(np.arctan(np.polyfit(columns, rows, 1)[0])))
    assert -43 < min(angles_deg) < -20 and 20 < max(angles_deg) < 43


def test_a_partition_that_does_not_fit_the_data_is_refused():
    assert "regression" in str(
        refusal(source="gaussian", partition={"kind": "labels", "per_node": 1})
    )
    assert "no columns" in str(refusal(source="gaussian", partition="column"))
    turned = {"kind": "features", "rotation_deg": 5}
    assert refusal(source=numbered(), partition=turned).key[-1] == "rotation_deg"
