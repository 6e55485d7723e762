"""The page in a real browser."""

import csv
import io
from dataclasses import replace
from itertools import product
from xml.etree import ElementTree

import pandas as pd
import pytest

from netsim.results.report import write_report
from tests.results.report.browser import PROGRAMS, Browser
from tests.results.traces import (
    CAPACITY,
    TOPOLOGY,
    crossing_study,
    federated_round,
    learning,
    seeded,
    write,
)

pytestmark = pytest.mark.skipif(not all(PROGRAMS), reason="needs chromium and chromedriver")

NAME = '=</script><b id="bold">{{7*7}} & $x$</b>'
SWEPT = {CAPACITY: "bit/s", "seed": None}


@pytest.fixture(scope="module")
def browser(tmp_path_factory):
    browser = Browser(tmp_path_factory.mktemp("downloads"))
    yield browser
    browser.driver.quit()


@pytest.fixture(scope="module")
def crossing(tmp_path_factory):
    """NAME takes 3e5 / capacity on a star and twice that on a ring; thinker takes 1 s."""
    return write_report(crossing_study(tmp_path_factory.mktemp("crossing"), talker=NAME))


def test_a_decided_crossover_and_names_that_stay_text(browser, crossing):
    browser.open(crossing)
    assert browser.texts(".crossings span") == ["◆ 300 kbit/s", "◆ 600 kbit/s"]
    assert browser.texts(".crossovers li")[0] == (
        f"thinker gives way to {NAME} at capacity about 300 kbit/s "
        "(between 100 kbit/s and 1 Mbit/s), with topology star."
    )
    assert browser.texts("#curves .legendtext") == [NAME, "thinker"]
    assert [row[0] for row in browser.table()] == ["scheme", "thinker", NAME]
    assert browser.texts("#bold") == []


@pytest.mark.slow
def test_back_and_a_copied_url_show_the_point_that_they_name(browser, crossing):
    def seen():
        times = {row[0]: row[1].split("\n")[0] for row in browser.table()}
        curve = browser.value("document.getElementById('curves').data[1].x")
        return browser.chosen("point"), times[NAME], curve[-1]

    browser.open(crossing)
    browser.click('[data-go="3"]')
    ring = "capacity 100 kbit/s, topology ring", "6 s", 6
    assert seen() == ring
    state = browser.value("location.hash")
    browser.choose("point", "capacity 1 Mbit/s, topology star")
    assert seen() == ("capacity 1 Mbit/s, topology star", "300 ms", 0.3)
    browser.back()
    assert seen() == ring
    browser.driver.get("about:blank")
    browser.back()
    assert seen() == ring
    browser.open(crossing, state + "&rank=unknown")
    assert seen() == ring


@pytest.mark.slow
def test_a_hidden_scheme_stays_hidden_in_every_chart(browser, crossing):
    browser.open(crossing)
    browser.find("#curves .legend .traces:nth-child(2) .legendtoggle").click()
    browser.wait_for(lambda: "hide=thinker" in browser.driver.current_url)
    browser.choose("point", "capacity 1 Mbit/s, topology ring")
    browser.choose("cost", "round")
    for chart in ("curves", "sweep"):
        traces = f"document.getElementById('{chart}').data.filter((t) => t.visible === true)"
        assert set(browser.value(f"{traces}.map((t) => t.meta.scheme)")) == {NAME}


def test_zooming_keeps_the_axis_labels_and_hovers_have_units(browser, crossing):
    browser.open(crossing)
    lines = browser.hover("sweep", ".scatterlayer .point")
    assert lines == [NAME, "capacity: 10 kbit/s", "time to 80% accuracy: 30 s"]
    before = browser.texts("#sweep .xtick")
    browser.mouse("#sweep .nsewdrag", 40, 20).click_and_hold().move_by_offset(
        30, 20
    ).move_by_offset(30, 20).release().perform()
    browser.wait_for(lambda: browser.texts('[data-reset="sweep"]'))
    for ticks in (browser.texts("#sweep .xtick"), browser.texts("#sweep .ytick")):
        assert len(set(ticks)) == len(ticks) >= 3
    assert browser.texts("#sweep .xtick") != before
    assert browser.texts("#sweep .ytitle") == ["time to 80% accuracy (s)"]
    browser.click('[data-reset="sweep"]')
    assert browser.texts("#sweep .xtick") == before


@pytest.mark.slow
def test_exports_hold_what_is_shown_and_a_dark_page_exports_light_figures(browser, crossing):
    browser.open(crossing, "#hide=thinker", scheme="dark")
    assert browser.value("getComputedStyle(document.body).backgroundColor") == "rgb(22, 24, 28)"
    picture = browser.download('[data-svg="sweep"]')
    words = set(ElementTree.fromstring(picture).itertext())
    assert {NAME, "time to 80% accuracy (s)"} <= words
    assert "thinker" not in words
    assert "rgb(22, 24, 28)" not in picture
    words = set(ElementTree.fromstring(browser.download("[data-map]")).itertext())
    assert {NAME, "◆ 300 kbit/s", "ring"} <= words

    rows = list(csv.reader(io.StringIO(browser.download('[data-csv="sweep"]'))))
    assert [row[:3] for row in rows[1:3]] == [
        [f"'{NAME}", "10000", "30"],
        [f"'{NAME}", "100000", "3"],
    ]
    table = pd.read_csv(io.StringIO(browser.download("#table-csv")))
    assert table["time_to_target_s"].tolist() == [1, 30]
    assert len(pd.read_csv(io.StringIO(browser.download("#summary-csv")))) == 16
    assert r"\{\{7{*}7\}\} \& \$x\$\textless{}/b\textgreater{} & 30 s" in browser.download(
        "#table-latex"
    )

    browser.choose("theme", "light")
    assert browser.value("getComputedStyle(document.body).backgroundColor") == "rgb(255, 255, 255)"


@pytest.mark.slow
def test_the_table_follows_the_ranking_and_a_close_crossover_is_tentative(browser, tmp_path):
    runs = []
    for capacity, lr, seconds in ((1e5, 0.1, [0.5, 2, 8]), (1e6, 0.003, [0.125, 0.5, 2])):
        own = {CAPACITY: capacity, "bits_to_target": 5}
        runs += seeded("lean", seconds, **own) + seeded("steady", [1, 1, 1], **{CAPACITY: capacity})
        for run in runs[-6:-3]:
            run["train.lr"] = lr
    results = write(tmp_path, runs, SWEPT | {"train.lr": None})
    results = replace(results, about=results.about | {"swept": SWEPT, "tuned": ["train.lr"]})
    browser.open(write_report(results))
    assert browser.texts(".crossings span") == ["316 kbit/s ◇"]
    assert browser.texts(".crossovers li")[0].startswith("Tentative: steady gives way to lean")
    assert [row[0] for row in browser.table()[1:]] == ["steady", "lean\ntuned: lr 0.1"]
    browser.choose("rank", "bits to target")
    assert [row[1].split("\n")[0] for row in browser.table()] == [
        "bits to target",
        "5 bit",
        "2 Mbit",
    ]
    assert browser.chosen("cost") == "payload bits"
    browser.choose("point", "capacity 1 Mbit/s")
    assert browser.table()[1][0] == "lean\ntuned: lr 0.003"


@pytest.mark.slow
def test_a_failed_run_beside_times_latencies_and_a_network_on_a_phone(browser, tmp_path):
    run = federated_round() | {"on_time": 0.5, "latency_p50_s": 0.02, "latency_p99_s": float("inf")}
    run["queries"] = [{"issued_s": 0.0, "latency_s": s} for s in (0.01, 0.02, 0.04, None)]
    for link in run["links"]:
        link |= {"capacity_bps": 1e4 if link["src"] == "2" else 1e6, "latency_s": 0.002}
    run["settings"] = {"inference": {"deadline": 0.03}}
    failed = {"scheme": "bad", "seed": 0, "status": "failed", "error": "out of <memory>"}
    browser.open(write_report(write(tmp_path, [failed, run])), width=360)

    assert browser.value("document.documentElement.scrollWidth <= innerWidth")
    assert [row[0] for row in browser.table()[1:]] == ["fl", "bad\nfailed"]
    assert browser.texts("#broken li")[0].endswith("failed: out of <memory>")
    assert browser.hover("times", ".barlayer .point") == ["fl", "capacity: 5.5 s (55.0%)"]
    assert browser.table("#remedies")[1][:3] == ["fl", "capacity, 5.5 s", "link 2<->hub"]
    assert browser.texts("#latencies .annotation-text") == ["deadline, 30 ms"]
    answered = pd.read_csv(io.StringIO(browser.download('[data-csv="latencies"]')))
    assert answered.iloc[1:, 1:3].to_numpy().tolist() == [[0.01, 0.25], [0.02, 0.5], [0.04, 0.75]]
    assert browser.texts("#network .textpoint") == ["hub", "1", "2"]
    traces = browser.value("document.getElementById('network').data")
    assert [trace["line"]["color"] for trace in traces[:2]] == ["#2a82a8", "#d1495b"]
    assert traces[2]["hovertext"][1].endswith("2 → hub: 10 kbit/s, 2 ms")


@pytest.mark.slow
def test_the_pareto_front_and_the_best_configuration_for_each_ranking(browser, tmp_path):
    runs = []
    for bits, seconds, score in ((2, 1, 0.85), (8, 2, 0.95), (32, 3, 0.9)):
        runs.append(learning("fl", seconds, scores=(0.1, score), **{"schemes.fl.bits": bits}))
    runs.append(learning("inl", 4, scores=(0.1, 0.9)))
    browser.open(write_report(write(tmp_path, runs, {"schemes.fl.bits": None})))
    assert browser.table()[1][:2] == ["fl\nfl.bits 2", "1 s"]
    browser.choose("rank", "accuracy")
    assert browser.table()[1][:2] == ["fl\nfl.bits 8", "95.0%"]
    marks = pd.read_csv(io.StringIO(browser.download('[data-csv="pareto"]')))
    assert marks["on the front"].tolist() == [True, True, False, False]
    assert len(browser.texts("#pareto .scatterlayer .point")) == 4


@pytest.mark.slow
def test_a_study_in_which_every_run_failed(browser, tmp_path):
    failed = {"scheme": "bad", "seed": 0, "status": "failed", "error": "out of memory"}
    browser.open(write_report(write(tmp_path, [failed])))
    assert browser.table()[1][0] == "bad\nfailed"


@pytest.mark.slow
def test_a_large_sweep_makes_a_small_page(browser, tmp_path):
    runs = []
    for capacity, shape in product(range(1000, 21000, 1000), range(10)):
        point = {CAPACITY: float(capacity), TOPOLOGY: f"shape {shape}"}
        for scheme, seconds in {"a": capacity / 1e4, "b": 1.55, "c": 3}.items():
            runs += seeded(scheme, [seconds] * 2, **point)
    page = write_report(write(tmp_path, runs, SWEPT | {TOPOLOGY: None}))
    assert page.stat().st_size < 3e6

    browser.open(page)
    assert len(browser.texts("[data-go]")) == 200
    browser.click('[data-go="129"]')
    assert browser.chosen("point") == "capacity 13 kbit/s, topology shape 9"
    assert browser.table()[1][1].startswith("1.3 s")
    assert browser.value("document.querySelectorAll('tr').length") < 50
