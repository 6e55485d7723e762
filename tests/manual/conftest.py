import pytest


@pytest.fixture(autouse=True)
def one_core(monkeypatch):
    """Keeps the examples' work in their own process, which saves starting workers for each."""
    monkeypatch.setenv("LOKY_MAX_CPU_COUNT", "1")
