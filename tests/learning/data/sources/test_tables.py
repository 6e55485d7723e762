import contextlib
import io
import re

import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st

from netsim.errors import InputError
from tests.learning.data.helpers import load, make, refusal

CLEAN = "level,depth,room\n-61.5,1200.25,café\n-48,3.5,hall\n-70.25,18,café\n-55,2500,hall\n"
VALUES = [[-61.5, 1200.25], [-48, 3.5], [-70.25, 18], [-55, 2500]]
ROOMS = ["café", "hall", "café", "hall"]
BODY = CLEAN.partition("\n")[2]
GERMAN = CLEAN.replace(",", ";").replace(".", ",")
SAVED_AS = {
    "clean": CLEAN,
    "CRLF": CLEAN.replace("\n", "\r\n"),
    "CR": CLEAN.replace("\n", "\r"),
    "byte-order mark": "\ufeff" + CLEAN,
    "no last line end": CLEAN.strip(),
    "tabs": CLEAN.replace(",", "\t"),
    "aligned by spaces": CLEAN.replace(",", "   ").replace("\n", "\n  "),
    "decimal commas": GERMAN,
    "thousands points": GERMAN.replace("1200", "1.200").replace("2500", "2.500"),
    "thousands commas": CLEAN.replace("1200.25", '"1,200.25"').replace("2500", '"2,500"'),
    "title": "Signal by room, May\n\n" + CLEAN,
    "padded title": "room,,\n,,\n" + CLEAN,
    "empty rows": CLEAN.replace("hall\n", "hall\n\n  \n,,\n"),
    "quotes and spaces": re.sub(r"[^,\n]+", r'"\g<0>"', CLEAN).replace(",", ", "),
    "trailing delimiter": CLEAN.replace("\n", ",\n"),
    "letter case": CLEAN.replace("room", "ROOM ").replace("hall", "Hall.", 1),
    "decomposed accent": CLEAN.replace("é", "e\u0301", 1),
    "minus sign": CLEAN.replace("-", "\N{MINUS SIGN}"),
    "numpy's header": "# " + CLEAN.replace(",", " "),
    "pandas' index": pd.read_csv(io.StringIO(CLEAN)).to_csv(),
    "identifiers with gaps": pd.read_csv(io.StringIO(CLEAN))
    .set_axis([3, 4, 9, 20])
    .to_csv(index_label="id"),
    "row numbers": pd.read_csv(io.StringIO(CLEAN)).to_csv(index_label="ID"),
}


@pytest.fixture
def saved(tmp_path):
    def save(text, name="my data [1].CSV", encoding="utf-8"):
        (tmp_path / name).write_bytes(text.encode(encoding))
        return tmp_path / name

    return save


@pytest.mark.parametrize("form", SAVED_AS)
def test_a_table_as_people_save_it_gives_the_clean_result(form, saved):
    (view,), dataset = load(source=saved(SAVED_AS[form]), label="room")
    assert (view.tolist(), dataset.labels.tolist()) == (VALUES, ROOMS)
    assert dataset.names == ("level", "depth")


@pytest.mark.parametrize(
    ("text", "block"),
    [
        (BODY, {"columns": ["a", "b", "c"], "label": "c"}),
        (GERMAN.partition("\n")[2], {"columns": 3, "label": 2}),
        ("My survey\n\n" + BODY, {"columns": 3, "label": 2}),
        (CLEAN, {"columns": ["a", "b", "label"]}),
        ("0,1,2\n" + BODY, {"label": 2}),
    ],
)
def test_columns_can_be_named_in_the_scenario(text, block, saved):
    (view,), dataset = load(source=saved(text), **block)
    assert (view.tolist(), dataset.labels.tolist()) == (VALUES, ROOMS)


def test_a_row_of_data_is_never_taken_for_the_header(saved):
    for text, label in (("1,2,3\n4,5,6\n", 3), ("1,2,room 1\n3,4,room 2\n", "room")):
        assert refusal(source=saved(text), label=label).key == ("data", "columns")
    (view,), _ = load(source=saved(",x,room\n0,5,room a\n1,6,room b\n"), label="room")
    assert view.tolist() == [[5], [6]]


def test_decimal_commas_in_every_column(saved):
    (view,), dataset = load(source=saved("a;b;label\n1,5;2,5;0,1\n3,25;4,5;0,2\n"))
    assert (view.tolist(), dataset.labels.tolist()) == ([[1.5, 2.5], [3.25, 4.5]], [[0.1], [0.2]])


def test_a_mark_that_could_mean_thousands_is_not_guessed(saved):
    path = saved("a;label\n7;x\n1,250;y\n")
    assert "row 3, column 'a': the mark in 1,250 could" in refusal(source=path).message
    assert load(source=path, decimal=",")[0][0].tolist() == [[7], [1.25]]
    assert load(source=path, decimal=".")[0][0].tolist() == [[7], [1250]]


@pytest.mark.parametrize("encoding", ["cp1252", "utf-16"])
def test_another_encoding_must_be_named(encoding, saved):
    path = saved(CLEAN, encoding=encoding)
    assert refusal(source=path, label="room").key == ("data", "encoding")
    assert load(source=path, label="room", encoding=encoding)[1].labels.tolist() == ROOMS


@pytest.mark.parametrize("cell", ["", " ", "NA", "n/a", "NaN", "?"])
def test_an_empty_cell_is_refused_by_row_and_column_or_its_row_dropped(cell, saved):
    path = saved("Title\n" + CLEAN.replace("hall\n", "hall\n\n \n").replace(",18,", f",{cell},"))
    assert "row 7, column 'depth': the cell has no value" in str(refusal(source=path, label="room"))
    (view,), dataset = load(source=path, label="room", missing="drop")
    assert view.tolist() == VALUES[:2] + VALUES[3:] and "1 of the 4 rows" in dataset.notes[0]


@pytest.mark.parametrize(
    ("old", "new", "message"),
    [
        ("3.5", "#DIV/0!", "row 3, column 'depth': found '#DIV/0!'"),
        ("3.5", "inf", "row 3, column 'depth': found 'inf'"),
        ("3.5", '"3,5"', "data.decimal sets it"),
        ("3.5", "3,5", "row 3: found 4 cells"),
        ("3.5,hall", "3.5,", "row 3, column 'room': the cell has no value"),
        ("3.5,hall", '3.5,"hall', "row 3: a quotation mark is never closed"),
        ("depth", "level", "several columns named 'level'"),
        ("room", "rooms", "did you mean 'rooms'"),
        ("hall", "ha\0ll", "line 3: found a NUL byte"),
        (BODY, "\n", "no rows of data"),
        (CLEAN, "", "holds no table"),
        (CLEAN, BODY, "list the names of its 3 columns"),
        (CLEAN, "a,room\n1,1\n2,2\n3,l\n", "row 4, column 'room': found 'l'"),
    ],
)
def test_a_faulty_table_is_refused_with_the_cause(old, new, message, saved):
    assert message in refusal(source=saved(CLEAN.replace(old, new)), label="room").message


def test_a_wrong_count_of_columns_is_refused(saved):
    for columns in (["a", "label"], ["a", "b", "c", "label"]):
        assert "has 3" in refusal(source=saved(BODY), columns=columns).message


@pytest.mark.parametrize("columns", [["level", "room"], ["depth", "level", "room"]])
def test_columns_neither_selects_from_a_header_nor_reorders_it(columns, saved):
    error = refusal(source=saved(CLEAN), columns=columns, label="room")
    assert error.key == ("data", "columns") and "data.ignore" in error.message


def test_a_table_may_be_wider_than_a_block_of_cells(saved):
    values = np.random.default_rng(0).integers(0, 99, (25, 3000)) / 4
    frame = pd.DataFrame(values).add_prefix("x").assign(label="a")
    (view,), _ = load(source=saved(frame.to_csv(sep=";", decimal=",", index=False)))
    assert np.array_equal(view, values)
    frame.loc[7, "x2900"] = np.nan
    assert "row 9, column 'x2900'" in refusal(source=saved(frame.to_csv(index=False))).message


def test_columns_that_are_not_used_may_hold_anything(saved):
    path = saved("a,on,remark,label\n1,true,,x\n2,FALSE,late,y\n")
    assert load(source=path, ignore="rem*")[0][0].tolist() == [[1, 1], [2, 0]]
    assert load(source=path, views={"kind": "columns", "groups": ["a"]})[1].names == ("a",)


def test_short_labels_keep_their_case(saved):
    labels = load(source=saved("x,label\n1,A\n2,a\n3,Aa\n4,AA\n5,No\n6,no\n"))[1].labels
    assert labels.tolist() == ["A", "a", "Aa", "AA", "no", "no"]


def test_several_label_columns_are_regressed(saved):
    data = make(2, source=saved("a,pos_x,pos_y\n" + "1,0,5\n2,2,9\n" * 500), label="pos")
    assert data.classes is None and data.label_scale == pytest.approx([1, 2], rel=0.01)


def test_the_partition_s_column_is_not_a_feature(saved):
    path = saved("x,Site,label\n" + "1,north,a\n2,south,b\n" * 10)
    data = make(2, source=path, partition={"kind": "column", "column": "site"})
    assert data.train.views[0].shape == (16, 1)
    assert sorted(tuple(set(data.train.labels[s])) for s in data.train_shares) == [(0,), (1,)]


def test_a_test_file_s_columns_are_matched_by_name(saved):
    saved(CLEAN, "train.csv")
    folder = saved("Room;depth;level\nhall;1,5;2\n", "test.csv").parent
    (view,), dataset = load(source=folder, label="room")
    assert view.tolist() == [*VALUES, [2, 1.5]] and dataset.test_from == 4
    saved("room,level\nhall,2\n", "test.csv")
    assert "test.csv lacks the column 'depth'" in refusal(source=folder, label="room").message


def test_a_parquet_table_equals_its_csv(tmp_path):
    path = tmp_path / "set.parquet"
    frame = pd.read_csv(io.StringIO(CLEAN), dtype={"room": "category"}).set_axis([7, 3, 9, 1])
    frame.to_parquet(path)
    (view,), dataset = load(source=path, label="room")
    assert (view.tolist(), dataset.labels.tolist()) == (VALUES, ROOMS)
    frame.assign(depth=[1, 2, None, 4]).to_parquet(path)
    assert "row 3, column 'depth'" in refusal(source=path, label="room").message
    frame.assign(depth=[[1, 2]] * 4).to_parquet(path)
    assert "expected one value" in refusal(source=path, label="room").message


EDITS = st.tuples(
    st.integers(0, len(CLEAN)), st.integers(0, 9), st.text(',;\t"\n .-e1a', max_size=3)
)


@given(st.lists(EDITS, min_size=1, max_size=3), st.sampled_from([None, ["a", "b", "room"]]))
def test_a_mutated_table_loads_or_is_refused(tmp_path_factory, edits, columns):
    text, path = CLEAN, tmp_path_factory.getbasetemp() / "mutant.csv"
    for start, length, new in edits:
        text = text[:start] + new + text[start + length :]
    path.write_text(text, "utf-8")
    with contextlib.suppress(InputError):
        assert np.isfinite(make(1, source=path, label="room", columns=columns).train.views).all()


def test_real_wifi_table(real_data):
    path, names = real_data / "wifi_localization.txt", [f"ap{j}" for j in range(1, 8)] + ["room"]
    assert np.array_equal(
        load(source=path, columns=names, label="room")[0][0], np.loadtxt(path)[:, :7]
    )
    data = make(
        7, source=path, columns=names, label="room", views={"kind": "columns", "groups": "each"}
    )
    assert data.native_bits == (8,) * 7 and list(np.bincount(data.test.labels)) == [100] * 4


@pytest.mark.parametrize("groups", ["prefix", ["fou", "fac", "kar", "pix*", "zer_*", "mor"]])
def test_real_multiple_features(groups, real_data):
    source = real_data / "multiple_features.parquet"
    data = make(6, source=source, label="digit", views={"kind": "columns", "groups": groups})
    assert [view.shape[1] for view in data.train.views] == [76, 216, 64, 240, 47, 6]
