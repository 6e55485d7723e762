import psutil
import pytest

from netsim import memory
from netsim.errors import InputError


@pytest.mark.parametrize(
    ("membership", "files", "limit"),
    [
        ("0::/job/step", {"job/memory.max": "5000\n", "job/step/memory.max": "max\n"}, 5000),
        ("3:cpu:/a\n2:memory:/a", {"memory/a/memory.limit_in_bytes": "7000\n"}, 7000),
        ("2:memory:/docker/abc", {"memory/memory.limit_in_bytes": "9000\n"}, 9000),
        ("0::/", {"other/memory.max": "5000\n"}, psutil.virtual_memory().total),
    ],
    ids=["batch job", "version 1", "container", "no limit"],
)
def test_the_limit_is_the_tightest_of_the_control_groups(
    tmp_path, monkeypatch, membership, files, limit
):
    for name, content in {**files, "membership": membership}.items():
        (tmp_path / name).parent.mkdir(parents=True, exist_ok=True)
        (tmp_path / name).write_text(content)
    monkeypatch.delenv("NETSIM_MEMORY", raising=False)
    monkeypatch.setattr(memory, "_GROUPS", tmp_path)
    monkeypatch.setattr(memory, "_MEMBERSHIP", tmp_path / "membership")
    assert memory.limit_bytes() == limit


def test_the_user_may_state_the_limit(monkeypatch):
    monkeypatch.setenv("NETSIM_MEMORY", "2 TB")
    assert memory.limit_bytes() == 2e12
    monkeypatch.setenv("NETSIM_MEMORY", "64")
    with pytest.raises(InputError, match="NETSIM_MEMORY: found '64', expected a size"):
        memory.limit_bytes()
