import pytest

import netsim
from netsim.errors import InputError
from netsim.results.statistics.looks import looks
from netsim.study.study import Study
from tests.study.studies import assert_same_tables, read, run, write

# A message takes 1 ms, and up to a jitter of 1 s. `slow` also waits for 100 s. The twins draw
# their jitter on different links: without jitter they are level, and with it they stay in doubt.
STUDY = """\
network:
  topology: {kind: star, nodes: 2}
  link: {capacity: 8 Mbps, latency: 2 s}
  transport: reliable
schemes:
  - {kind: traffic, name: a, messages: [{from: 1, to: hub, at: 0 s, size: 1 kB}]}
  - {kind: traffic, name: b, messages: [{from: 2, to: hub, at: 0 s, size: 1 kB}]}
  - {kind: traffic, name: slow, messages: [{from: 1, to: hub, at: 100 s, size: 1 kB}]}
sweep:
  network.link.jitter: [0 ms, 2 s]
repeat: {until: decided, max_seeds: 12}
"""


@pytest.mark.slow
def test_only_the_schemes_and_points_in_doubt_get_more_seeds(tmp_path, jobs):
    file, out = write(tmp_path, STUDY), tmp_path / "out"
    results = run(file, out)
    seeds = results.runs.groupby(["network.link.jitter", "scheme"])["seed"].agg(list)
    first, last = list(range(looks(12)[0])), list(range(12))
    assert list(seeds) == [first, first, first, last, last, first]
    assert list(results.winners()["verdict"]) == ["level", "tie"]
    assert results.about["repeat"]["max_seeds"] == 12
    assert len(jobs) == len(results.runs) == results.about["planned"]

    jobs.clear()
    assert Study(file, out).summary()[-1].endswith(f"{len(results.runs)} cached")
    before = read(out, "runs")
    run(file, out)
    assert read(out, "runs").equals(before)
    assert (jobs, (out / "earlier").exists()) == ([], False)
    run(file, out, force=True)
    assert len(jobs) == len(results.runs)

    for shard in ("2/2", "1/2"):
        run(file, tmp_path / "shards", shard=shard)
    assert_same_tables(tmp_path / "shards", out)


@pytest.mark.parametrize(
    ("settings", "seeds"),
    [(["seed=7"], [7, 8, 9]), (["sweep.seed=[5, 2]"], [2, 5, 6])],
)
def test_repeats_go_on_from_the_scenarios_own_seeds(tmp_path, settings, seeds):
    results = run(write(tmp_path, STUDY), tmp_path / "out", set=["repeat.max_seeds=3", *settings])
    assert sorted(set(results.runs["seed"])) == seeds


def test_progress_that_starts_afresh_says_that_seeds_were_added(tmp_path, monkeypatch, capsys):
    monkeypatch.setattr("netsim.study.execution.progress._LOG_EVERY_S", 0)
    netsim.run(write(tmp_path, STUDY), tmp_path / "out", set=["repeat.max_seeds=6"], workers=1)
    lines = capsys.readouterr().err.splitlines()
    added = lines[lines.index("Simulating 100%") + 1 :]
    assert all(line.startswith("Simulating more seeds") for line in added)
    assert added[-1] == "Simulating more seeds 100%"


@pytest.mark.parametrize(
    ("setting", "message"),
    [
        ("repeat.max_seeds=1", "repeat.max_seeds: found 1"),
        ("repeat.until=won", "repeat.until: found won"),
        ("sweep.seed={from: 1, to: 13}", "sweep.seed: has 13 seeds"),
        ("sweep.seeds.fading=[1, 2]", "sweep.seeds.fading: sets seeds"),
        ("sweep.rank_by=[time_s, energy_j]", "rank_by: holds for a whole study"),
        ("rank_by=bits_to_target", "rank_by: there is no `target`"),
    ],
)
def test_what_cannot_be_repeated_or_ranked_is_refused(tmp_path, setting, message):
    with pytest.raises(InputError, match=message):
        Study(write(tmp_path, STUDY), tmp_path / "out", [setting])
