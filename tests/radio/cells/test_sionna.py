"""The SINR in the `slots` table of a loaded run, against Sionna's percentiles."""

from pathlib import Path

import pandas as pd
import pytest

from benchmarks.suites.network import hexagons

SIONNA = pd.read_csv(Path(__file__).parents[1] / "reference/hexagons.csv", index_col=0)
SLOW = [
    pytest.param(name, 10_000, marks=pytest.mark.slow)
    for name in ("uma", "rma", "umi", "uma-indoors-6ghz")
]


@pytest.mark.parametrize(("name", "terminals"), [("umi-wrapped", 2000), *SLOW])
def test_the_downlink_s_sinr_is_within_1_db_of_sionna_s(name, terminals, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    found_db = hexagons.netsim(name, terminals)["sinr_db"]
    assert found_db == pytest.approx(SIONNA.loc[name].tolist(), abs=1)
