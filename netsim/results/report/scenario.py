"""What was simulated: in a line, key by key, and as the command that repeats it."""

import json
import re
import shlex
from collections.abc import Iterator, Mapping, Sequence
from typing import Any
from zipfile import BadZipFile, ZipFile

import pandas as pd

from netsim.errors import count
from netsim.results.reading.quantities import Quantity, is_numeric
from netsim.results.reading.settings import leaves, settings_of
from netsim.results.reading.sweep_points import varying
from netsim.results.reading.traces import Traces
from netsim.results.text.answer import listed, target_text
from netsim.scenario.settings import INHERITED
from netsim.scenario.values import unit_at
from netsim.trace.folder import ALSO_NEEDS, ARCHIVE, SOURCE

Settings = dict[str, str]
"""Values in words, by dotted key."""

_MOST_CASES = 4
_RADIOS = {"nr": "5G NR", "shannon": "an ideal radio", "wifi": "Wi-Fi"}
_WRITTEN_IN_SI = re.compile(r"(\S+) (W|bit)")


def settings_by_point(results: Traces, points: Sequence[pd.DataFrame]) -> list[Settings]:
    """The settings of the runs at each point. Where schemes differ, a value names each."""
    found = []
    for runs in points:
        values: dict[tuple[str, ...], dict[str, Any]] = {}
        for scheme, run in runs.drop_duplicates("scheme")[["scheme", "run"]].to_numpy():
            for key, value in _flat(settings_of(results, run), scheme):
                values.setdefault(key, {})[scheme] = value
        schemes = runs["scheme"].nunique()
        found.append({".".join(key): _by_scheme(key, own, schemes) for key, own in values.items()})
    return found


def _flat(settings: dict[str, Any], scheme: str) -> Iterator[tuple[tuple[str, ...], Any]]:
    """Without the seed, and without what the scheme merely inherits."""
    [own] = settings.pop("schemes", [{}])
    shared = {key: value for key, value in leaves(settings) if key[0] not in ("seed", "seeds")}
    yield from shared.items()
    for key, value in leaves(own):
        if key != ("name",) and not (key[0] in INHERITED and shared.get(key) == value):
            yield ("schemes", scheme, *key), value


def _by_scheme(key: tuple[str, ...], values: Mapping[str, Any], schemes: int) -> str:
    first, *others = values.values()
    all_have_it = len(values) == schemes or key[0] == "schemes"
    if all_have_it and all(value == first for value in others):
        return value_text(key, first)
    return "; ".join(f"{scheme}: {value_text(key, value)}" for scheme, value in values.items())


def value_text(key: tuple[str, ...], value: Any) -> str:
    """A setting's value with its unit, and with all the figures that it was typed with."""
    if isinstance(value, list):
        return f"[{', '.join(value_text(key, each) for each in value)}]"
    if isinstance(value, Mapping):
        parts = (
            f"{'.'.join(own)}: {value_text((*key, *own), each)}" for own, each in leaves(value)
        )
        return f"{{{', '.join(parts)}}}"
    unit = unit_at(key)
    if unit and isinstance(value, str) and (written := _WRITTEN_IN_SI.fullmatch(value)):
        value = float(written[1])
    if isinstance(value, bool) or not isinstance(value, int | float):
        return value if isinstance(value, str) else json.dumps(value)
    is_round = float(f"{value:.3g}") == float(f"{value:.6g}") and (unit != "s" or value < 1000)
    if unit and is_round:
        return Quantity("", unit).text(value)
    return f"{value if isinstance(value, int) else format(value, '.6g')} {unit or ''}".strip()


def in_a_line(results: Traces, shared: Settings, data_nodes: set[int]) -> str:
    """The set-up, from the settings that all points share and their numbers of data nodes."""

    def said(words: str, key: str) -> str:
        return words.format(shared[key]) if key in shared else ""

    def joined(*parts: str) -> str:
        return ", ".join(filter(None, parts))

    learning = joined(
        said("{}", "data.source").rpartition("/")[2],
        said("{} views", "data.views.kind"),
        said("{} partition", "data.partition.kind"),
        said("model {}", "model.kind") if results.score else "",
        f"target {target_text(results)}" if target_text(results) != "the target" else "",
    )
    nodes = " to ".join(map(str, sorted({min(data_nodes), max(data_nodes)}))) if data_nodes else ""
    radio = _RADIOS.get(shared.get("network.radio.phy.kind", ""), "radio")
    network = joined(
        f"{nodes} data nodes" if nodes else "",
        said("topology {}", "network.topology.kind"),
        said("preset {}", "network.preset"),
        said("links of {}", "network.link.capacity"),
        said("latency {}", "network.link.latency"),
        said(f"{radio} on {{}}", "network.radio.bandwidth"),
        said("transport {}", "network.transport.kind"),
        said("devices {}", "devices.profile") or said("devices of {}", "devices.speed"),
    )
    seeds = count(len(results.runs[results.seeds].drop_duplicates()), "seed")
    swept = [_swept(results, key) for key in varying(results)]
    parts = {
        "Data": learning,
        "Network": network,
        "Schemes": f"{listed(results.schemes, 'and')}, in {seeds}",
        "Swept": ", ".join(swept),
    }
    return " ".join(f"{name}: {words}." for name, words in parts.items() if words)


def _swept(results: Traces, name: str) -> str:
    key, values = results.keys[name], results.runs[name].drop_duplicates()
    if len(values) <= _MOST_CASES:
        return f"{key.label} ({', '.join(map(key.text, values))})"
    if is_numeric(values):
        return f"{key.label} ({key.text(values.min())} to {key.text(values.max())})"
    return f"{key.label} ({len(values)} cases)"


def source(results: Traces) -> dict[str, Any] | None:
    """The scenario's `file`, its `text` as it was run, its `inputs`, and the `command` for it."""
    file = f"{results.name}.yaml"
    try:
        with ZipFile(results.files.folder / SOURCE / ARCHIVE) as archive:
            text = archive.read(file).decode()
    except (OSError, KeyError, BadZipFile):
        return None
    inputs = sorted(set(re.findall(r"\b[0-9a-f]{16}/([^\s:,'\"}\]]+)", text)))
    options = [
        line.removeprefix(ALSO_NEEDS) for line in text.splitlines() if line.startswith(ALSO_NEEDS)
    ]
    typed = shlex.quote(f"./{file}" if file.startswith("-") else file)
    command = " ".join(["netsim run", typed, *options, "--out", "repeated"])
    return {"file": file, "text": text, "inputs": inputs, "command": command}
