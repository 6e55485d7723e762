"""What can be checked without running it: scenario fragments, commands, links and advice."""

import re
from pathlib import Path

import pytest
from typer.main import get_command

from netsim.cli import app
from netsim.scenario.points import experiments
from netsim.scenario.reader import read_text
from netsim.scenario.source import load_source
from tests.manual.pages import PAGES, ROOT, blocks, save_files, tokens

BLOCKS = [block for page in PAGES for block in blocks(page)]
# The blocks that a fragment may leave out.
BASE = {
    "data": "data: {source: digits}",
    "network": "network: {topology: {kind: star, nodes: 5}, link: {capacity: 1 Mbps}}",
    "target": "target: {metric: accuracy, value: 0.9}",
    "schemes": "schemes: [fl]",
}


@pytest.mark.parametrize("block", [b for b in BLOCKS if b.language == "yaml"], ids=str)
def test_a_fragment_is_part_of_a_valid_scenario(block, tmp_path):
    for name in re.findall(r"[\w-]+\.(?:csv|graphml|txt|up)\b", block.text):
        (tmp_path / name).touch()
    for name in re.findall(r"source: (\w+)/", block.text):
        (tmp_path / name).mkdir()
    (tmp_path / "base.yaml").write_text("\n".join(BASE.values()))
    save_files("docs/tutorial.md", tmp_path)
    save_files(block.page, tmp_path)
    keys = read_text(block.text, str(block)).value
    rest = [text for key, text in BASE.items() if key not in keys and "extends" not in keys]
    (tmp_path / "whole.yaml").write_text("\n".join([block.text, *rest]), "utf-8")
    assert next(experiments(load_source(tmp_path / "whole.yaml"))).scenario.schemes


@pytest.mark.parametrize("block", [b for b in BLOCKS if "not-run" in b.flags], ids=str)
def test_an_example_that_is_not_run_is_at_least_well_formed(block):
    if block.language == "python":
        compile(block.text, str(block), "exec")
        return
    for program, *words in block.commands:
        if program == "netsim":
            get_command(app).commands[words[0]].make_context(words[0], words[1:])
        elif program == "make":
            assert f"\n{words[0]}:" in (ROOT / "Makefile").read_text()
        for path in filter(re.compile(r"(analysis|tests|benchmarks)/").match, words):
            assert (ROOT / path).exists()


def links(page):
    """The file and anchor of each link or image that stays inside the repository."""
    for token in (child for parent in tokens(page) for child in parent.children or ()):
        target = token.attrs.get("href") or token.attrs.get("src")
        if target and "://" not in target:
            path, _, anchor = target.partition("#")
            yield ((ROOT / page).parent / (path or Path(page).name)).resolve(), anchor


def anchors(page):
    """As GitHub names a page's headings."""
    found = tokens(page)
    titles = [found[i + 1].content for i, token in enumerate(found) if token.type == "heading_open"]
    return {re.sub(r"[^\w -]", "", title.lower()).replace(" ", "-") for title in titles}


@pytest.mark.parametrize("page", PAGES)
def test_links_lead_somewhere(page):
    for file, anchor in links(page):
        assert file.exists()
        assert not anchor or anchor in anchors(file), f"{file.name} has no heading #{anchor}"


def test_the_readme_lists_every_page_and_every_figure_is_shown():
    assert {(ROOT / page).resolve() for page in PAGES[1:]} <= {f for f, _ in links("README.md")}
    shown = {file for page in PAGES for file, _ in links(page)}
    assert {figure.resolve() for figure in ROOT.glob("docs/figures/*")} <= shown


def test_nothing_sends_users_to_the_stranger_of_the_same_name_on_pypi():
    by_name = re.compile(
        r"""(pip\S* install|uv add)( +-\S+)* +['"]?netsim\b|netsim\[|/project/netsim"""
    )
    files = [*PAGES, "pyproject.toml", *ROOT.glob("netsim/**/*.py"), *ROOT.glob("analysis/*.*")]
    lines = [line for file in files for line in (ROOT / file).read_text("utf-8").splitlines()]
    assert [line for line in lines if by_name.search(line)] == []
