import pytest

from benchmarks.suites.network import cell, star, wifi


@pytest.fixture(autouse=True)
def empty_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


def test_the_star_ends_when_its_closed_form_says():
    assert star.netsim(packets=30)["packets"] == 3000


def test_a_contender_that_carries_other_traffic_fails(monkeypatch):
    planned = star.scenario
    monkeypatch.setattr(star, "scenario", lambda packets: planned(packets + 1))
    with pytest.raises(AssertionError, match="expected 3000"):
        star.netsim(packets=30)


def test_the_cell_carries_what_sionna_does():
    """Sionna 2.2.0 gives 28.3 Mbit/s in `cell.sionna(1500)`."""
    assert cell.netsim(slots=3000)["Mbit/s"] == pytest.approx(28.3, rel=0.04)


def test_the_wifi_cell_carries_what_ns3_does():
    """ns-3 3.37 gives 27.5 Mbit/s while all ten stations have packets."""
    figures = wifi.netsim(packets=1000, standard="802.11a", mcs=54)
    assert figures["Mbit/s"] == pytest.approx(27.5, rel=0.05)
