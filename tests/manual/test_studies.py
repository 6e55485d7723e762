"""The shipped scenarios that need no download run as they stand."""

import pytest

import netsim
from netsim.scenario.shipped import shipped
from netsim.study.study import Study

pytestmark = pytest.mark.slow
SELF_CONTAINED = [name for name, file in shipped().items() if "source: digits" in file.read_text()]


@pytest.mark.parametrize("name", [*SELF_CONTAINED, "wired-capacity", "inl/localization"])
def test_every_run_ends_well_and_some_scheme_reaches_the_target(name, tmp_path):
    results = netsim.run(name, tmp_path, quiet=True)
    assert set(results.runs.status) == {"ok"}
    assert not results.has_target or results.runs.time_to_target_s.count()


def test_the_readmes_map_has_as_many_runs_and_trainings_as_it_says(tmp_path):
    assert "2,160 runs: 80 trainings" in Study("capacity-by-topology", tmp_path).summary()[-1]
