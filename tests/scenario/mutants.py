"""Shipped scenarios, shrunk to be cheap and then damaged at random."""

import copy
import io
import json
import random
from functools import cache

from ruamel.yaml import YAML

from netsim.scenario import shipped
from netsim.scenario.schema import DEFINITIONS, alternatives
from netsim.scenario.source import load_source

SCHEMA = json.loads(shipped.SCHEMA.read_text("utf-8"))
ODD = [
    *(None, True, False, 0, 1, 2, 3, -1, 0.5, 1e-300, float("nan"), float("inf")),
    *(
        "",
        " ",
        "hub",
        "1",
        "none",
        "é\n<b>",
        "a.b",
        "a\0",
        "x" * 300,
        ".",
        "nothing.py:here",
        "50%",
    ),
    *("0 s", "1 ns", "1 ms", "2 h", "1 B", "1 kbps", "1 m", "1 km", "1 Hz", "0 W", "-3 dB", "1 uJ"),
    *([], [0], [1, 1], [1, 2], [[1, 2]], [None], [{}], ["a", 2], {}, {"kind": None}, {"1": {}}),
    {"from": 1, "to": 2},
]
HUGE = [10**9, 10**18, 10**400, 1e300, [10**9], "1e300 s", "1e300 m", "1e300 Hz", "1e30 B"]
"""A scenario with one of these may rightly run for years, so it is only checked."""
SLIPS = [*"\t\n :,-#&*!|>'\"[]{}%?\\\0", "\r\n", "\ufeff", "\N{NO-BREAK SPACE}", "---\n", "<<: "]


@cache
def shrunk(name):
    """The scenario with its network, schemes and layout, on a few digits for one round."""
    scenario = load_source(name).tree.plain()
    data, topology = scenario.get("data", {}), scenario["network"].get("topology", {"kind": "ring"})
    kept = {key: data[key] for key in ("views", "layout", "partition") if key in data}
    kept = {key: value for key, value in kept.items() if "column" not in str(value)}
    scenario["data"] = kept | {"source": "digits", "limit": {"train": 40, "test": 20}}
    scenario["model"] = {"hidden": [4], "latent": 2, "batch_norm": True}
    scenario["train"] = {"rounds": 1}
    scenario["target"] = {"value": 0.5}
    scenario["network"]["topology"] = topology | ({} if "edges" in topology else {"nodes": 4})
    for scheme in scenario["schemes"]:
        if "clients_per_round" in scheme:
            scheme["clients_per_round"] = 2
    if "inference" in scenario:
        scenario["inference"]["queries"] = 5
    sweep = {"seed": [0]}
    for key, values in (scenario.get("sweep") or {}).items():
        if key.startswith(("network.link", "network.radio")):
            sweep[key] = values[:1] if isinstance(values, list) else values | {"points": 1}
    return scenario | {"sweep": sweep, "tune": {"train.lr": [0.01]} if "tune" in scenario else None}


def _places(value, schema, path=()):
    """Each block or list inside `value`, with the schemas of the members that it may have."""
    forms = [_resolved(form) for form in alternatives(schema)]
    if isinstance(value, list):
        member = next((form["items"] for form in forms if "items" in form), {})
        members = dict.fromkeys(range(len(value)), member)
    elif isinstance(value, dict):
        kind, blocks = value.get("kind"), [form.get("properties", {}) for form in forms]
        fitting = [block for block in blocks if block.get("kind", {}).get("const") == kind]
        known = {} if path[-1:] == ("sweep",) else next(filter(None, [*fitting, *blocks]), {})
        members = {key: {} for key in value} | known | ({"kind": forms[0]} if kind else {})
    else:
        return
    yield value, members, path
    for key in list(value if isinstance(value, dict) else members):
        yield from _places(value[key], members[key], (*path, key))


def _resolved(form):
    return SCHEMA["definitions"][form["$ref"].removeprefix(DEFINITIONS)] if "$ref" in form else form


def _plausible(schema, rng):
    """A value of the right type, which gets further than one of the wrong type."""
    forms = [form for form in alternatives(schema) if "title" in form or "pattern" not in form]
    form = _resolved(rng.choice([form for form in forms if form.get("type") != "null"] or [{}]))
    if "enum" in form or "const" in form:
        return rng.choice(form.get("enum") or [form.get("const")])
    if "items" in form:
        return [
            _plausible(form["items"], rng) for _ in range(form.get("maxItems", rng.randint(1, 2)))
        ]
    if isinstance(member := form.get("additionalProperties"), dict) and "properties" not in form:
        return {rng.choice(["1", "hub"]): _plausible(member, rng)}
    if keys := form.get("properties"):
        needed = [key for key in keys if "$comment" in keys[key] or "const" in keys[key]]
        return {key: _plausible(keys[key], rng) for key in [*needed, rng.choice(list(keys))]}
    if "such as" in form.get("title", ""):
        unit = form["title"].split()[-1]
        return f"{rng.choice([0, 1e-9, 0.01, 1, 5, 300])} {unit}"
    by_type = {"boolean": [True, False], "integer": [1, 2, 3, 5], "number": [0, 1e-9, 0.5, 1, 30]}
    return rng.choice(by_type.get(str(form.get("type")), [None, "1", "2", "hub"]))


def _change(scenario, rng):
    """Damage one key or value. Says whether the new value is huge."""
    places = [(*at, key) for at in _places(scenario, SCHEMA) for key in at[1]]
    (holder, members, path, key), how = rng.choice(places), rng.random()
    if how < 0.07 and isinstance(holder, dict) and holder:
        value = holder.pop(key := rng.choice(list(holder)))
        if rng.random() < 0.5:
            holder[rng.choice([str(key).upper(), str(key)[1:], 0, None, f"{key}.{key}"])] = value
    elif how < 0.15 and isinstance(scenario.get("sweep"), dict):
        values = [_plausible(members[key], rng) for _ in range(2)]
        scenario["sweep"][".".join(map(str, (*path, key)))] = values
    elif how < 0.7:
        holder[key] = _plausible(members[key], rng)
    else:
        holder[key] = copy.deepcopy(rng.choice(ODD if how < 0.9 else HUGE))
    return how >= 0.9


def _garbled(text, rng):
    lines = text.splitlines(keepends=True)
    at, line = rng.randrange(len(text)), rng.randrange(len(lines))
    return rng.choice(
        [
            text[:at] + rng.choice(SLIPS) + text[at:],
            text[:at] + text[at + rng.randint(1, 9) :],
            text[:at],
            "".join([*lines[:line], lines[line].lstrip(), *lines[line + 1 :]]),
            "".join([*lines[: line + 1], *lines[line:]]),
        ]
    )


def mutant(seed):
    """The text of a damaged scenario, and whether it is cheap to run if it is valid."""
    rng = random.Random(seed)
    name = rng.choice(list(shipped.shipped()))
    if rng.random() < 0.1:
        return _garbled(shipped.shipped()[name].read_text("utf-8"), rng), False
    scenario = copy.deepcopy(shrunk(name))
    scheme = rng.choice(scenario["schemes"])
    scenario["schemes"] = [{"kind": scheme} if isinstance(scheme, str) else scheme]
    changes = rng.choice([0, 1, 1, 1, 1, 2, 3])
    huge = [_change(scenario, rng) for _ in range(changes)]
    YAML(typ="safe", pure=True).dump(scenario, text := io.StringIO())
    return text.getvalue() if changes else _garbled(text.getvalue(), rng), not any(huge)
