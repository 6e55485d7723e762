import pytest

from netsim.errors import InputError
from netsim.scenario import shipped
from netsim.scenario.source import load_source
from tests.study.studies import write


@pytest.mark.parametrize("name", shipped.shipped())
def test_a_copy_means_what_the_shipped_scenario_means(tmp_path, name):
    copy, *_ = shipped.copy(name, tmp_path)
    assert load_source(copy).tree.plain() == load_source(name).tree.plain()
    assert shipped.description(shipped.shipped()[name])


def test_a_copy_brings_its_base_and_code_and_replaces_nothing(tmp_path, monkeypatch):
    monkeypatch.setattr(shipped, "FOLDER", tmp_path / "shipped")
    write(shipped.FOLDER, "model: net.py:Net", "base.yaml")
    write(shipped.FOLDER, "", "net.py")
    write(shipped.FOLDER / "paper", "extends: ../base.yaml", "one.yaml")
    here = tmp_path / "here"
    copies = shipped.copy("paper/one", here)
    assert copies[:3] == [here / "paper/one.yaml", here / "base.yaml", here / "net.py"]
    write(here, "mine", "base.yaml")
    with pytest.raises(InputError, match=r"base.yaml: already exists"):
        shipped.copy("paper/one", here)
    assert (here / "base.yaml").read_text() == "mine"


def test_a_file_of_the_users_goes_before_a_shipped_name(tmp_path):
    mine = write(tmp_path, "seed: 1", "quickstart.yaml")
    assert shipped.find("quickstart", tmp_path) == mine
    with pytest.raises(InputError, match="did you mean 'quickstart'"):
        shipped.find("quikstart", tmp_path / "elsewhere")
