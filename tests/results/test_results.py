import csv
import io
import json
import subprocess
import sys

import pytest

from netsim.errors import InputError
from netsim.results import load
from tests.results.traces import CAPACITY, TOPOLOGY, learning, write


@pytest.fixture
def results(tmp_path):
    runs = [
        learning(scheme, 1e6 / capacity, seed, **{CAPACITY: capacity, TOPOLOGY: topology})
        for capacity in (1e6, 10**5.5)
        for topology in ("star", "ring")
        for scheme in ("sl", "inl")
        for seed in (1, 0)
    ]
    return write(tmp_path, runs, {CAPACITY: "bit/s", TOPOLOGY: None, "seed": None})


def test_numbers_rise_and_names_keep_the_scenarios_order(results):
    assert results.runs[[CAPACITY, TOPOLOGY, "scheme", "seed"]].head(5).to_numpy().tolist() == [
        [10**5.5, "star", "sl", 0],
        [10**5.5, "star", "sl", 1],
        [10**5.5, "star", "inl", 0],
        [10**5.5, "star", "inl", 1],
        [10**5.5, "ring", "sl", 0],
    ]


def test_every_row_carries_its_own_runs_swept_keys(results):
    metrics = results.metrics
    assert len(metrics) == 16 * 3
    assert (metrics["time_s"] == metrics["round"] * (1e6 / metrics[CAPACITY])).all()
    labels = ["run", "scheme", "seed", CAPACITY, TOPOLOGY]
    assert list(results.table("metrics", ["accuracy"])) == [*labels, "accuracy"]


def test_a_table_that_no_run_has_is_empty_but_has_its_columns(results):
    assert results.attention.empty
    assert {"scheme", CAPACITY, "weight"} <= set(results.attention)


@pytest.mark.parametrize(
    ("wanted", "capacity"), [(1e6, 1e6), ("1 Mbps", 1e6), ("125 kB/s", 1e6), ("316 kbps", 10**5.5)]
)
def test_where_takes_values_as_they_are_typed_or_printed(results, wanted, capacity):
    chosen = results.where(capacity=wanted, scheme=["inl"], topology="ring")
    assert chosen.metrics[[CAPACITY, "scheme"]].to_numpy().tolist() == [[capacity, "inl"]] * 6


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda r: r.where(capacity="2 Mbps"), "expected one of: 316 kbit/s, 1 Mbit/s"),
        (lambda r: r.where(sheme="inl"), "did you mean 'scheme'"),
        (lambda r: r.table("metric"), "did you mean 'metrics'"),
        (lambda r: r.winners("acuracy"), "did you mean 'accuracy'"),
        (lambda r: r.one("inl"), "several runs match"),
        (lambda r: r.one("inll"), "did you mean 'inl'"),
        (lambda r: r.to_csv(r.folder / "missing" / "a.csv"), "cannot be written"),
    ],
)
def test_a_wrong_name_is_explained(results, call, message):
    with pytest.raises(InputError, match=message):
        call(results)


def test_values_that_agree_to_three_figures_stay_apart(tmp_path):
    runs = [learning("fl", 1, **{CAPACITY: capacity}) for capacity in (1000001.0, 1000002.0)]
    latex = write(tmp_path, runs, {CAPACITY: "bit/s"}).to_latex()
    assert "1000001 bit/s" in latex
    assert "1000002 bit/s" in latex


def test_folders_that_hold_no_results_are_refused(results, tmp_path):
    with pytest.raises(InputError, match=r"no readable netsim\.json"):
        load(tmp_path / "runs")
    next((tmp_path / "metrics").iterdir()).write_bytes(b"cut short")
    with pytest.raises(InputError, match=r"metrics/\w+\.parquet: is damaged"):
        results.table("metrics")
    (tmp_path / "netsim.json").write_text(json.dumps({"format": 99}))
    with pytest.raises(InputError, match="format 99"):
        load(tmp_path)


def test_an_unfinished_sweep_says_so_first(tmp_path):
    results = write(tmp_path, [learning("a", 1), learning("b", 2)], planned=3)
    assert "unfinished (2 of 3 runs)" in results.answer()[0]
    assert "unfinished" in results.to_latex()


def test_names_stay_text_in_csv_latex_and_a_notebook(tmp_path):
    names = ["=1+1", r"[a]_b & \input{x} 5%", "<script>$x$"]
    results = write(tmp_path, [learning(name, 2.5e-6) for name in names], name="<i>")
    rows = list(csv.DictReader(io.StringIO(results.to_csv())))
    assert [row["scheme"] for row in rows] == ["'=1+1", *names[1:]]
    swept = write(tmp_path / "key", [learning("fl", 1, **{"@key": "a"})], {"@key": None})
    assert swept.to_csv().startswith("'@key,")
    assert float(rows[0]["time_to_target_s"]) == 5e-6
    assert r"{[}a{]}\_b \& \textbackslash{}input\{x\} 5\% & 90.0\% & 5 $\mu$s" in results.to_latex()
    page = results._repr_html_()
    assert "&lt;script&gt;" in page
    assert "<script>" not in page
    assert "<i>" not in page


def test_loading_imports_no_plotting_library():
    modules = "netsim.results, netsim.results.report, netsim.results.explain"
    code = f"import sys, {modules}; print({{'matplotlib', 'plotly', 'torch'}} & set(sys.modules))"
    assert subprocess.check_output([sys.executable, "-c", code], text=True).strip() == "set()"


def test_the_answer_owns_up_to_failed_runs(tmp_path):
    results = write(tmp_path, [learning("a", 1), {"scheme": "b", "seed": 0, "status": "failed"}])
    assert results.answer()[-1] == "1 of 2 runs failed, so a rival may be missing."


def test_cases_that_are_named_like_a_column_do_not_replace_it(tmp_path):
    run = learning("fl", 1, medium="slow") | {"links": [{"src": "1", "medium": "wired"}]}
    links = write(tmp_path, [run], {"medium": None}).links
    assert links[["sweep.medium", "medium"]].to_numpy().tolist() == [["slow", "wired"]]
