"""Every later release must open a folder that format 1 wrote. Never write that folder again."""

import shutil
from pathlib import Path

import pandas as pd
import pyarrow as pa
import pyarrow.parquet as pq
import pytest

from netsim.results import load
from netsim.results.explain import explain
from netsim.results.report import write_report
from netsim.trace.tables import TABLES

FOLDER = Path(__file__).parent / "format-1"


@pytest.mark.parametrize("file", sorted(FOLDER.glob("*/*.parquet")), ids=lambda f: f.parent.name)
def test_each_table_states_its_format_and_opens_whole(file):
    assert pq.read_schema(file).metadata[b"netsim_format"] == b"1"
    written = pd.read_parquet(file)
    pd.testing.assert_frame_equal(getattr(load(FOLDER), file.parent.name)[list(written)], written)


def test_it_can_be_explained_and_reported(tmp_path):
    results = load(shutil.copytree(FOLDER, tmp_path / "copy"))
    # Two batches go up and their errors come down, on links with a latency of 1 ms.
    assert explain(results).parts["propagation_s"].item() == pytest.approx(4e-3)
    assert explain(results, phase="inference").parts["propagation_s"].item() == pytest.approx(1e-3)
    assert results.name in write_report(results).read_text(encoding="utf-8")


def test_a_column_that_came_later_is_null(monkeypatch):
    monkeypatch.setitem(TABLES, "links", TABLES["links"].append(pa.field("later", pa.float64())))
    assert load(FOLDER).links["later"].isna().tolist() == [True] * 4
