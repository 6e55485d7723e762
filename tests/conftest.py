import os
from pathlib import Path

import pytest
from hypothesis import settings

settings.register_profile("netsim", derandomize=True, deadline=None, database=None)
settings.load_profile("netsim")


@pytest.fixture
def real_data():
    """The folder of real data sets, topologies and bandwidth traces."""
    if "NETSIM_DATA" not in os.environ:
        pytest.skip("set NETSIM_DATA to the folder of real data sets to run this test")
    return Path(os.environ["NETSIM_DATA"])
