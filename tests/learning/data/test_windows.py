import numpy as np
import pandas as pd
import pytest

from netsim.learning.data import DataSettings, per_node_views
from tests.learning.data.helpers import load, make, refusal


def log(rows=2000, device="a", seed=0):
    """The channel `row` holds an irregular stand-in for the row's number, to know windows by."""
    rng = np.random.default_rng(seed)
    number = np.arange(rows)
    return pd.DataFrame(
        {
            "device": device,
            "time_s": number / 50,
            "row": 1000 * number * (-1) ** number + seed + 0.5,
            "hum": rng.normal(size=rows),
            "label": np.where(number // 100 % 5 == 4, "fault", "fine"),
        }
    )


def rows_of(windows):
    """The row numbers in each of the (samples, 1, channels, time) `windows`."""
    return np.rint(np.abs(windows[:, 0, 0]) / 1000).astype(int)


def windows_of(table, **block):
    block = {"window": {"length": 8, "step": 4, "by": "device"}} | block
    views, dataset = load(source=lambda: table, **block)
    return views[0], dataset


def test_windows_are_channels_by_time_and_bear_their_commonest_label():
    table = log()
    windows, dataset = windows_of(table, window={"length": 8, "step": 3, "by": "device"})
    starts = range(0, len(table) - 7, 3)
    parts = [table[start : start + 8] for start in starts]
    assert np.array_equal(windows[:, 0], [part[["row", "hum"]].to_numpy().T for part in parts])
    # In a tie, the later label holds.
    commonest = [max(part.label[::-1], key=part.label.tolist().count) for part in parts]
    assert dataset.labels.ravel().tolist() == commonest


def test_the_label_may_be_the_last_rows():
    table = log()
    windows, dataset = windows_of(table, window={"length": 8, "label": "last", "by": "device"})
    assert dataset.labels.ravel().tolist() == table.label[rows_of(windows)[:, -1]].tolist()


def _stamps(table):
    return pd.Timestamp("2024-03-01 23:59:50") + pd.to_timedelta(table.time_s, "s")


CLOCKS = {
    "found by itself": (lambda table: table, {}),
    "newest first": (lambda table: table[::-1], {}),
    "of date stamps": (lambda table: table.assign(time_s=_stamps(table)), {"time": "time_s"}),
    "of text": (lambda table: table.assign(time_s=_stamps(table).astype(str)), {"time": "time_s"}),
    "that jitters": (lambda at: at.assign(time_s=at.time_s + at.hum.clip(-1, 1) / 300), {}),
}


@pytest.mark.parametrize("clock", CLOCKS)
def test_no_window_spans_rows_that_the_clock_shows_to_be_lost(clock):
    change, keys = CLOCKS[clock]
    table = change(log().drop([*range(500, 520), 1001]))
    window = {"length": 8, "step": 1, "by": "device", **keys}
    rows = rows_of(windows_of(table, window=window)[0])
    assert (np.diff(rows) == 1).all()
    assert len(rows) == (500 - 7) + (481 - 7) + (998 - 7)


def test_a_dropped_row_ends_a_window_even_with_no_clock():
    table = log().drop(columns="time_s")
    table.loc[10, "hum"] = np.nan
    rows = rows_of(windows_of(table, missing="drop")[0])
    assert rows[:3, 0].tolist() == [0, 11, 15] and (np.diff(rows) == 1).all()


def test_devices_that_take_turns_in_the_file_give_the_windows_of_each_alone():
    apart = pd.concat([log(), log(device="b", seed=1)])
    mixed = apart.sort_values("time_s", kind="stable")
    assert np.array_equal(windows_of(mixed)[0], windows_of(apart)[0])


@pytest.mark.parametrize("score_on", ["test", "validation"])
@pytest.mark.parametrize("partition", ["iid", {"kind": "column", "column": "device"}])
def test_no_reading_is_both_trained_and_scored_on(score_on, partition):
    table = pd.concat([log(), log(device="b", seed=1)])
    block = {
        "source": lambda: table,
        "window": {"length": 16, "step": 2, "by": "device"},
        "partition": partition,
        "standardize": False,
    }
    tested = make(2, **block).test.views[0][:, 0, 0]
    data = make(2, **block, split={"score_on": score_on})
    trained, scored = (set(part.views[0][:, 0, 0].ravel()) for part in (data.train, data.test))
    assert not trained & scored and not trained & set(tested.ravel())
    assert score_on == "test" or not scored & set(tested.ravel())
    assert len(tested) == pytest.approx(0.2 * 2 * 993, abs=4) and len(data.train) > 1100
    assert np.mean(data.test.labels == 0) == pytest.approx(0.2, abs=0.04)


def test_gaps_are_interpolated_inside_each_window():
    table = log(800)
    table.loc[[0, 3, 4, 15, *range(16, 24)], "hum"] = np.nan
    block = {"window": {"length": 8, "by": "device"}, "missing": {"fill": "interpolate"}}
    data = make(2, source=lambda: table, standardize=False, **block)
    windows = np.concatenate([data.train.views[0], data.test.views[0]])
    hum = windows[np.argsort(rows_of(windows)[:, 0]), 0, 1]
    for at in (0, 1):
        by_pandas = table.hum[8 * at : 8 * at + 8].interpolate(limit_direction="both")
        assert hum[at] == pytest.approx(by_pandas.to_numpy(), abs=1e-6)
    assert np.ptp(hum[2]) == 0 and abs(hum[2, 0]) < 0.2  # wholly lost, so the channel's mean


def test_channels_are_standardized_apart_and_can_be_views():
    block = {"source": log, "window": {"length": 8, "by": "device"}}
    data = make(2, **block)
    assert data.train.views[0].std((0, 1, 3)) == pytest.approx([1, 1], abs=1e-4)
    by_name = make(2, **block, views={"kind": "columns", "groups": [["hum"], ["row"]]})
    strips = per_node_views(data, DataSettings(**block), 2)
    assert by_name.inputs.columns(0) == ["hum"] and by_name.train.views[0].shape[1:] == (1, 1, 8)
    assert np.array_equal(by_name.train.views[0], strips.train.views[1])


def test_windows_longer_than_any_run_are_refused():
    error = refusal(source=lambda: log(300), window={"length": 400, "by": "device"})
    assert error.key == ("data", "window", "length") and "300" in error.message
