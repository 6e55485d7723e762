import pickle
import subprocess
import sys

import pytest
from pydantic import ValidationError

from netsim.learning.data import DataSettings
from netsim.settings import fingerprint
from tests.learning.data.helpers import make

TABLE = "x,label\n" + "1,a\n2,b\n" * 5
CODE = "def load():\n    return range(10), [0, 1] * 5\n"


@pytest.mark.filterwarnings("error")
@pytest.mark.parametrize(
    "block",
    [
        {},
        {"source": "Fashion_MNIST", "views": "patches", "partition": "features"},
        {"source": "t.csv", "label": "y", "columns": ["x", 2, "y"], "partition": "column"},
        {"source": "t.py:load", "views": {"kind": "columns", "groups": [[0, 1], "a*"]}},
        {"source": {"kind": "gaussian", "snr": 2}, "views": {"kind": "noisy", "std": 1}},
        {"source": {"kind": "localization", "pathloss": "indoor", "tx_power": "10 dBm"}},
    ],
)
def test_settings_survive_json_and_pickling(block, tmp_path):
    (tmp_path / "t.csv").write_text(TABLE)
    (tmp_path / "t.py").write_text(CODE)
    settings = DataSettings.model_validate(block, context={"folder": tmp_path})
    assert DataSettings.model_validate(settings.model_dump(mode="json")) == settings
    assert pickle.loads(pickle.dumps(settings)) == settings


@pytest.mark.parametrize(
    ("file", "source", "content", "more"),
    [
        ("t.csv", "t.csv", TABLE, "3,a\n" * 5),
        ("set/train.csv", "set", TABLE, "3,a\n" * 5),
        ("mnist/train.csv", "mnist", TABLE, "3,a\n" * 5),
        ("t.py", "t.py:load", CODE, CODE.replace("10", "15").replace("1]", "1, 1]")),
    ],
)
def test_the_fingerprint_and_the_data_follow_the_content_not_the_path(
    file, source, content, more, tmp_path, monkeypatch
):
    def read(folder, text):
        (tmp_path / folder / file).parent.mkdir(parents=True, exist_ok=True)
        (tmp_path / folder / file).write_text(text)
        monkeypatch.setenv("NETSIM_DATA", str(tmp_path / folder))
        monkeypatch.chdir(tmp_path / folder)
        return fingerprint(DataSettings(source=source)), len(make(source=source).train)

    first, moved, edited = read("a", content), read("b", content), read("b", content + more)
    assert first == moved
    assert edited[0] != first[0] and (first[1], edited[1]) == (8, 12)


@pytest.mark.parametrize(
    ("block", "message"),
    [
        ({"source": "cifar-10"}, "did you mean 'cifar10'"),
        ({"source": "nowhere.csv"}, "there is no file or folder"),
        ({"source": __file__}, "name the function"),
        ({"source": ["digits"]}, "expected a name"),
        ({"source": {"kind": "gaussian", "snr": 0}}, "source.snr"),
        ({"partition": {"kind": "dirichlet", "alpha": 0}}, "partition.alpha"),
        ({"layout": "views", "partition": "column"}, "nothing to partition"),
        ({"views": {"kind": "columns", "groups": [[]]}}, "lists of columns"),
        ({"split": {"test": 1}}, "split.test"),
        ({"label": "room"}, "applies to tables"),
        ({"source": "mnist", "encoding": "ansi!"}, "expected utf-8"),
    ],
)
def test_impossible_settings_are_refused(block, message):
    with pytest.raises(ValidationError, match=message):
        DataSettings(**block)


def test_the_settings_import_nothing_slow():
    slow = "{'torch', 'numba', 'pandas', 'sklearn', 'scipy', 'PIL', 'huggingface_hub'}"
    check = f"import sys, netsim.learning.data; print({slow} & set(sys.modules))"
    assert subprocess.check_output([sys.executable, "-c", check], text=True) == "set()\n"
