import shutil
import subprocess

import pytest

from netsim.errors import InputError
from tests.results.traces import crossing_study, seeded, write

TIME, BITS = "time_to_target_s", "bits_to_target"
ODD = r"[a]_b & \input{x} 5% ~^<>|#$"


def rows(latex):
    lines = [line.removesuffix(r" \\") for line in latex.splitlines() if line.endswith(r"\\")]
    return [line.split(" & ") for line in lines]


@pytest.fixture
def results(tmp_path):
    runs = seeded("fl", [2, 2, 2]) + seeded("inl", [0.5, 0.5, None]) + seeded("local", [None] * 3)
    return write(tmp_path, runs, {"seed": None})


def test_columns_schemes_names_units_and_the_best_in_bold(results):
    latex = results.to_latex(
        columns=[TIME, "accuracy"],
        schemes=["inl", "fl"],
        labels={"fl": "FedAvg & co", TIME: "time"},
        units={TIME: "ms"},
        decimals={"accuracy": 2},
        intervals=False,
        bold=True,
        notes=False,
    )
    assert rows(latex) == [
        ["scheme", "time (ms)", r"accuracy (\%)"],
        ["inl", r"\textbf{500} (2/3 reached)", "80.00"],
        [r"FedAvg \& co", "2000", r"\textbf{90.00}"],
    ]


def test_by_puts_the_best_first_and_a_miss_last(results):
    table = rows(results.to_latex(by=TIME, columns=BITS, notes=False))
    assert [row[0] for row in table[1:]] == ["inl", "fl", "local"]


def test_a_wide_table_has_a_row_for_each_point(tmp_path):
    star = crossing_study(tmp_path).where(topology="star", capacity=[1e5, 1e6])
    latex = star.to_latex(wide=True, decimals=1, units={TIME: "s"}, intervals=False, bold=True)
    assert rows(latex)[1:4] == [
        ["capacity", "talker", "thinker"],
        ["100 kbit/s", "3.0", r"\textbf{1.0}"],
        ["1 Mbit/s", r"\textbf{0.3}", "1.0"],
    ]


def test_a_caption_is_text_unless_it_is_said_to_be_latex(results):
    assert "\\caption{To 80\\%}\n\\label{tab:a_b}" in results.to_latex(
        caption="To 80%", label="tab:a_b"
    )
    assert r"\caption{$\alpha$}" in results.to_latex(caption=r"$\alpha$", escape=False)
    assert r"\begin{table}" not in results.to_latex()


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"colums": []}, "did you mean 'columns'"),
        ({"columns": []}, "at least one"),
        ({"columns": ["acuracy"]}, "did you mean 'accuracy'"),
        ({"schemes": ["sl"]}, "expected one of: fl, inl, local"),
        ({"labels": {"inll": "INL"}}, "did you mean 'inl'"),
        ({"units": {TIME: "Mbit"}}, "expected a unit like s"),
        ({"decimals": {"acuracy": 1}}, "did you mean 'accuracy'"),
    ],
)
def test_a_wrong_option_is_explained(results, options, message):
    with pytest.raises(InputError, match=message):
        results.to_latex(**options)


@pytest.mark.skipif(not shutil.which("pdflatex"), reason="needs pdflatex on the PATH")
def test_it_compiles(results, tmp_path):
    sweep = crossing_study(tmp_path / "sweep", talker=ODD, star=ODD)
    body = results.to_latex(bold=True, intervals=True, caption=ODD, label="tab:one")
    body += sweep.to_latex() + sweep.to_latex(wide=True, columns=[TIME, BITS], decimals=1)
    start = r"\documentclass{article}\usepackage{booktabs}\begin{document}"
    (tmp_path / "paper.tex").write_text(rf"{start}{body}\end{{document}}", encoding="utf-8")
    command = ["pdflatex", "-halt-on-error", "-interaction=nonstopmode", "paper.tex"]
    done = subprocess.run(command, cwd=tmp_path, capture_output=True, text=True, errors="replace")
    assert done.returncode == 0, done.stdout


def test_the_note_speaks_of_intervals_only_if_the_table_may_have_them(results):
    assert "intervals" in results.to_latex()
    assert "intervals" not in results.to_latex(intervals=False)


@pytest.mark.parametrize("decimals", [-1, 1.5, {TIME: "2"}])
def test_decimals_are_a_count(results, decimals):
    with pytest.raises(InputError, match="decimals"):
        results.to_latex(decimals=decimals)
