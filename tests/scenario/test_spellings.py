"""A scenario as people type and save it means what the clean one means."""

import pytest

from netsim.errors import InputError
from netsim.scenario.points import experiments
from netsim.scenario.source import load_source
from netsim.settings import fingerprint

CLEAN = """\
extends: quickstart
data: {source: gaussian, views: {kind: noisy}, layout: samples}
model: {kind: mlp, activation: tanh}
network:
  radio: {pathloss: uma, fading: rayleigh, bandwidth: 10 MHz}
schemes:
  - inl
  - {kind: fl, name: café, model: mlp, server: sgd, train: {optimizer: rmsprop}}
"""
OTHER_CASE = "Gaussian Noisy Samples MLP Tanh UMa Rayleigh INL FL SGD RMSProp"


def meaning(folder, content):
    file = folder / "my études" / "Study 1.YAML"
    file.parent.mkdir(exist_ok=True)
    file.write_bytes(content)
    return fingerprint([each.scenario for each in experiments(load_source(file))])


@pytest.mark.parametrize("word", OTHER_CASE.split())
def test_a_kind_or_a_choice_may_be_in_another_letter_case(tmp_path, word):
    typed = CLEAN.replace(f" {word.lower()}", f" {word}")
    assert typed != CLEAN
    assert meaning(tmp_path, typed.encode()) == meaning(tmp_path, CLEAN.encode())


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16"])
def test_windows_line_ends_and_byte_order_marks(tmp_path, encoding):
    saved = CLEAN.replace("\n", "\r\n").encode(encoding)
    assert meaning(tmp_path, saved) == meaning(tmp_path, CLEAN.encode())


@pytest.mark.parametrize(
    ("content", "message"),
    [
        (CLEAN.encode("cp1252"), ":8: is not plain UTF-8"),
        ((CLEAN + "\a").encode(), ":9: is not plain UTF-8"),
        (CLEAN.replace("network:", "network:\N{NO-BREAK SPACE}").encode(), "no-break spaces"),
        (CLEAN.replace("network", "Network").encode(), ":4: Network: .* did you mean 'network'"),
    ],
    ids=["cp1252", "control character", "pasted from a page", "key"],
)
def test_what_cannot_be_read_is_refused_with_its_line_and_cause(tmp_path, content, message):
    with pytest.raises(InputError, match=message):
        meaning(tmp_path, content)
