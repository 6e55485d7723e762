from dataclasses import replace

from netsim.results import comparison
from tests.results.traces import CAPACITY, crossing_study, learning, printed, seeded, write


def line_of(text, scheme):
    rows = (line for line in text.splitlines() if line.startswith(f"{scheme}  "))
    return " ".join(next(rows).split())


def test_one_run_reads_in_plain_units(tmp_path):
    text = printed(comparison(write(tmp_path, [learning("inl", 0.25)])))
    assert line_of(text, "inl") == "inl 90.0% 500 ms 2 Mbit 4 J"
    assert "Target: 80% accuracy. One seed." in text


def test_missed_targets_and_broken_runs_are_shown_as_such(tmp_path):
    runs = [learning("fl", 1, s, scores=(0.1, 0.9 if s < 3 else 0.5)) for s in range(5)]
    runs += [learning("sl", 1, s, status="ok" if s else "diverged") for s in range(5)]
    runs += [{"scheme": "raw", "seed": s, "status": "failed", "error": "boom"} for s in range(5)]
    text = printed(comparison(write(tmp_path, runs, {"seed": None})))
    assert "74.0% ±27.2 1 s (3/5 reached)" in line_of(text, "fl")
    assert line_of(text, "sl").startswith("sl 1/5 diverged 2 s (2 s)")
    assert line_of(text, "raw") == "raw 5/5 failed - - -"


def test_regression_shows_rmse(tmp_path):
    run = learning("fl", 1, scores=(9.0, 4.0, 2.5), metric="rmse", target=5)
    text = printed(comparison(write(tmp_path, [run])))
    assert "RMSE" in text
    assert "accuracy" not in text
    assert line_of(text, "fl").startswith("fl 2.5 1 s 1 Mbit")


def test_local_accuracy_is_shown_only_where_it_says_something(tmp_path):
    same = write(tmp_path / "a", [learning("fl", 1, local_accuracy=0.905)])
    apart = write(tmp_path / "b", [learning("fl", 1, local_accuracy=0.97)])
    assert "local" not in printed(comparison(same))
    assert "90.0% 97.0%" in line_of(printed(comparison(apart)), "fl")


def test_a_wide_sweep_fits_80_columns_and_names_stay_text(tmp_path):
    runs = [
        learning(
            name, 0.123 * (1 + seed) * 1e5 / rate, seed, local_accuracy=0.5, **{CAPACITY: rate}
        )
        for rate in (1e5, 1e7)
        for name in ("[red]x[/]", "a scheme with a very long name indeed")
        for seed in range(3)
    ]
    results = write(tmp_path, runs, {CAPACITY: "bit/s", "seed": None})
    text = printed(comparison(results), width=200)
    assert max(len(line) for line in text.splitlines() if "bit" in line) <= 80
    assert text.index("capacity 100 kbit/s") < text.index("capacity 10 Mbit/s")
    assert "[red]x[/]" in text
    assert "…" not in printed(comparison(results))


def test_a_per_scheme_key_stands_beside_the_name_and_null_is_a_value(tmp_path):
    runs = [
        learning(scheme, 1, tau=tau, queue=queue)
        for scheme, tau in (("fl", None), ("gatta", 0.1), ("gatta", 0.5))
        for queue in (None, 10)
    ]
    results = write(tmp_path, runs, {"tau": None, "queue": None})
    lines = printed(comparison(results)).splitlines()
    starts = [line.split("  ")[0] for line in lines[lines.index("queue 10") :]]
    block = ["fl", "gatta (tau 0.1)", "gatta (tau 0.5)"]
    assert starts[:8] == ["queue 10", *block, "queue none", *block]
    assert results.where(queue=None).runs["queue"].isna().tolist() == [True] * 3


def test_an_inference_phase_gets_a_table_in_which_lost_queries_are_infinitely_late(tmp_path):
    def serving(scheme, seed, share, p99_s):
        latencies = {"latency_p50_s": 0.002, "latency_p95_s": 0.003, "latency_p99_s": p99_s}
        costs = {"bits_per_query": 2560.0, "energy_per_query_j": 0.004}
        return learning(
            scheme, 1, seed, on_time=share, correct_on_time=0.9 * share, **latencies, **costs
        )

    runs = [serving("inl", seed, 1.0, 0.005) for seed in range(3)]
    runs += [serving("raw", seed, 0.5, float("inf")) for seed in range(3)]
    results = write(tmp_path, runs, {"seed": None})
    text = printed(comparison(results), width=200)
    inference = text[text.index("latency") :]
    assert line_of(inference, "inl") == "inl 100.0% 90.0% ±0.0 2 ms 5 ms 2.56 kbit 4 mJ"
    assert line_of(inference, "raw") == "raw 50.0% 45.0% ±0.0 2 ms ∞ 2.56 kbit 4 mJ"
    assert "inl answers the most queries correctly and on time (90.0%), ahead of raw by 45" in text
    row = results.winners("latency_p99_s").iloc[0]
    assert (row.winner, row.margin) == ("inl", float("inf"))


def test_a_target_that_needs_no_training_is_pointed_out(tmp_path):
    runs = [learning("lucky", 1, target=0.1), learning("other", 1, scores=(0, 0.9), target=0.1)]
    text = printed(comparison(write(tmp_path, runs)), width=200)
    assert "lucky (1 of 2 runs): the untrained model already meets the target." in text


def test_costs_are_to_the_target_and_without_one_are_named_totals(tmp_path):
    text = printed(comparison(write(tmp_path / "a", seeded("fl", [1, 2, 4]), {"seed": None})))
    assert line_of(text, "scheme").endswith("time to target bits to target energy to target")
    assert "2 s (357 ms\N{EN DASH}11.2 s)" in line_of(text, "fl")  # 2 ** (4.303 / sqrt(3))
    text = printed(comparison(write(tmp_path / "b", [learning("fl", 1, target=None)])))
    assert line_of(text, "scheme").endswith("total time total payload total energy")


def test_a_sweep_prints_the_verdict_then_a_map_then_one_table(tmp_path):
    verdict, drawn, table, _ = printed(comparison(crossing_study(tmp_path)), 200).split("\n\n")
    assert verdict.startswith("thinker reaches 80% accuracy soonest at 4 of 8")
    assert drawn.splitlines() == [
        "capacity \\ topology      star     ring",
        "10 kbit/s to 100 kbit/s  thinker  thinker",
        "1 Mbit/s to 10 Mbit/s    talker   talker",
    ]
    assert table.count("scheme") == 1


def test_a_long_sweep_has_a_row_for_each_scheme(tmp_path):
    runs = [
        run
        for n in range(1, 31)
        for name, seconds in (("a", n), ("b", 15.5 if n < 30 else None))
        for run in seeded(name, [seconds] * 3, n=n)
    ]
    text = printed(comparison(write(tmp_path, runs, {"n": None, "seed": None})))
    assert len(text.splitlines()) < 20
    assert "1\N{EN DASH}30 s" in line_of(text, "a")
    assert "15.5 s, or never" in line_of(text, "b")
    assert line_of(text, "16 to 17") == "16 to 17 b=a"


def test_what_the_nodes_hold_is_said_where_it_differs(tmp_path):
    runs = [learning(name, 1, holds=held) for name, held in zip("abc", "xyy", strict=True)]
    results = write(tmp_path, runs)
    assert "A node holds: in a, x; in b and c, y." in printed(comparison(results))
    assert "holds" not in printed(comparison(results.where(scheme=["b", "c"])))


def text_of(results, **about):
    return printed(comparison(replace(results, about=results.about | about)), 200)


def test_what_is_ranked_is_in_the_table_and_misses_still_show(tmp_path):
    text = text_of(write(tmp_path, seeded("a", [1]) + seeded("b", [None])), rank_by="wire_bits")
    assert line_of(text, "a").endswith(" 2.2 Mbit")
    assert line_of(text, "b") == "b 60.0% not reached - - 2.2 Mbit"


def test_an_inference_phase_that_is_ranked_has_one_verdict(tmp_path):
    shares = {"a": (0.1, 0.9), "b": (0.5, 0.5)}
    runs = [
        learning(name, 1, seed, on_time=1.0, correct_on_time=share)
        for name in shares
        for seed, share in enumerate(shares[name])
    ]
    text = text_of(write(tmp_path, runs, {"seed": None}), rank_by="correct_on_time")
    assert text.count("Undecided") == 1
    assert "50.0% (0.0\N{EN DASH}100.0%)" in text


def test_a_long_sweeps_row_is_of_the_best_configuration_and_counts_broken_runs(tmp_path):
    runs = [
        run
        for n in range(1, 10)
        for name, tau, seconds in (("a", 1, n), ("a", 2, None), ("b", None, 20))
        for run in seeded(name, [seconds], n=n, tau=tau)
    ]
    runs[-1]["status"] = "diverged"
    text = text_of(write(tmp_path, runs, {"n": None, "tau": None}))
    assert line_of(text, "a") == "a 90.0% 1\N{EN DASH}9 s 2 Mbit 4 J"
    assert "b (1/9 diverged)" in text


def test_large_errors_have_no_exponent(tmp_path):
    runs = [
        learning(name, 1, seed, (9e4, error + seed * step), "rmse", None)
        for name, error, step in (("a", 45000, 900), ("b", 56000, 1300))
        for seed in range(3)
    ]
    text = text_of(write(tmp_path, runs, {"seed": None}))
    assert "ahead of b by 11400 (95% interval 10400 to 12400)" in text
    assert "45900 ±2200" in text


def test_scores_at_a_stop_are_not_passed_off_as_final(tmp_path):
    results = write(tmp_path, seeded("a", [1]) + seeded("b", [2]))
    assert "not final" not in text_of(results)
    assert text_of(results, stops_at_target=True).count("not final") == 1
    stopped = replace(results, about=results.about | {"stops_at_target": True})
    assert stopped.answer("accuracy")[-1].endswith("not final.")
