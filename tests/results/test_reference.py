from pathlib import Path

from netsim.results.reference import reference


def test_the_trace_reference_is_current():
    page = Path(__file__).parents[2] / "docs" / "traces.md"
    advice = "run: python -m netsim.results.reference > docs/traces.md"
    assert page.read_text(encoding="utf-8") == reference(), advice
