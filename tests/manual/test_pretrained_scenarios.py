"""The shipped scenarios on pretrained models, against a count by hand. They download the models."""

import os
import resource
import subprocess
import sys
from pathlib import Path

import pytest

import netsim

pytestmark = pytest.mark.slow
BITS = 32


def payload_bits(name, folder, classes):
    command = [sys.executable, "-m", "netsim", "run", name, "--out", folder, "--workers", "1"]
    subprocess.run(command, check=True)
    runs = netsim.load(folder).runs.set_index("scheme")
    assert (runs.accuracy > 2 / classes).all()
    return runs.payload_bits.to_dict()


def convolution(inputs, outputs, side):
    """With its batch norm's weight, bias, mean, variance and counter."""
    return inputs * outputs * side**2 + 4 * outputs + 1


def stage(inputs, outputs):
    shortcut = convolution(inputs, outputs, 1) if inputs != outputs else 0
    return convolution(inputs, outputs, 3) + 3 * convolution(outputs, outputs, 3) + shortcut


@pytest.mark.skipif("NETSIM_DATA" not in os.environ, reason="NETSIM_DATA does not name CIFAR-10")
def test_resnet_over_a_wan(tmp_path):
    nodes, rounds, samples = 4, 2, 300
    stem, head = convolution(3, 64, 7), 513 * 10
    stages = [stage(64, 64), stage(64, 128), stage(128, 256), stage(256, 512)]

    def split(front, activations):
        return BITS * rounds * (samples * (2 * activations + 1) + nodes * front)

    assert payload_bits("resnet-wan", tmp_path, classes=10) == {
        "fl": BITS * rounds * 2 * nodes * (stem + sum(stages) + head),
        "fl-head": BITS * rounds * 2 * nodes * head,
        "sl-stem": split(stem, 64 * 16 * 16),
        "sl-stage2": split(stem + sum(stages[:2]), 128 * 8 * 8),
        "sl-stage3": split(stem + sum(stages[:3]), 256 * 4 * 4),
    }


@pytest.mark.skipif(
    not Path(os.environ.get("WNSEARCHDIR", "/usr/share/wordnet")).is_dir(),
    reason="WordNet is not installed",
)
def test_distilbert_with_lora_on_twenty_clients(tmp_path):
    nodes, rounds, width, rank = 20, 3, 768, 4
    adapters, head = 6 * 2 * (2 * rank * width), (width + 1) * (width + 4)
    fl = BITS * rounds * 2 * nodes * (adapters + head)
    assert payload_bits("distilbert-lora", tmp_path, classes=4) == {"fl": fl}
    if sys.platform == "linux":  # where it is in kB
        assert resource.getrusage(resource.RUSAGE_CHILDREN).ru_maxrss < 3e9 / 1024
