import numpy as np
import pandas as pd
import pytest

from netsim.learning.data import DataSettings, per_node_views
from tests.learning.data.helpers import load, make, refusal

ROWS = np.arange(60)
FRAME = pd.DataFrame(
    {
        "level": ROWS / 4,
        "band": np.array(["wifi", "LTE", "nr"])[ROWS % 3],
        "floor": ROWS % 2 + 7,
        "device": [f"d{row}" for row in ROWS],
        "label": ROWS % 5,
    }
)
BLOCK = {"categorical": ["band", "floor"], "ignore": "device"}


@pytest.fixture
def table(tmp_path):
    FRAME.to_csv(tmp_path / "set.csv", index=False)
    return tmp_path / "set.csv"


def test_listed_columns_are_one_hot_as_pandas_makes_them(table):
    table.write_text(table.read_text().replace("wifi", "WiFi", 1))
    (view,), dataset = load(source=table, **BLOCK)
    expected = pd.get_dummies(FRAME[["level", "band", "floor"]], columns=["band", "floor"])
    assert view.tolist() == expected.astype(float).to_numpy().tolist()
    assert "'band', 3 in all, are 'lte', 'nr', 'wifi'" in " ".join(dataset.notes)


def test_text_never_becomes_categories_unasked(table):
    message = refusal(source=table, ignore="device").message
    assert "row 2, column 'band': found 'wifi'" in message and "data.categorical" in message
    table.write_text(table.read_text().replace("0.25", "O.25", 1))
    message = refusal(source=table, **BLOCK).message
    assert "row 3, column 'level'" in message and "categorical" not in message


@pytest.mark.parametrize("column", ["device", "level"])
def test_identifiers_and_measurements_are_not_categories(table, column):
    ignored = list({"device", "band"} - {column})
    error = refusal(source=table, categorical=column, ignore=ignored)
    assert "60 distinct values in 60 rows" in error.message


@pytest.mark.parametrize(
    "views", [None, "columns", {"kind": "columns", "groups": "each"}], ids=["inl", "cut", "each"]
)
def test_a_category_stays_in_one_view_and_costs_one_byte(table, views):
    block = {"source": table, "views": views, **BLOCK}
    data = per_node_views(make(3, **block), DataSettings(**block), 3)
    assert [view.shape[1] for view in data.train.views] == [1, 3, 2]
    assert data.native_bits == (32, 8, 8)


def test_training_and_test_files_share_their_categories(tmp_path):
    FRAME.to_csv(tmp_path / "train.csv", index=False)
    FRAME[2::3].to_csv(tmp_path / "test.csv", index=False)
    (view,), _ = load(source=tmp_path, **BLOCK)
    assert view[60:].tolist() == view[2:60:3].tolist()


def test_a_table_of_text_alone_with_no_header_loses_no_row(tmp_path):
    (tmp_path / "cars.data").write_text("Cars\n" + "low,more,ok\n" * 3 + "high,2,bad\n" * 3)
    block = {"columns": ["price", "doors", "label"], "categorical": ["price", "doors"]}
    (view,), _ = load(source=tmp_path / "cars.data", **block)
    assert view.tolist() == [[0, 1, 0, 1]] * 3 + [[1, 0, 1, 0]] * 3
