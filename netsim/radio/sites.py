"""Each node's radio: its power, antenna, building and track."""

from collections import Counter
from collections.abc import Mapping
from dataclasses import dataclass

import numpy as np

from netsim.errors import InputError, Key, suggest
from netsim.radio.defaults import SettledRadio
from netsim.radio.mobility import Track, straight_track, waypoint_track
from netsim.radio.pathloss import wall_loss_db
from netsim.radio.settings import (
    Antenna,
    Building,
    Linear,
    PositionTable,
    RadioSettings,
    RandomWaypoint,
)
from netsim.streams import generator

_NO_CHANGE = Antenna()
_INDOOR_DB_PER_M = 0.5
_STEP_M = 1.0


@dataclass(frozen=True, eq=False)
class Radios:
    """Arrays by node. `gain_db` is the antenna's gain less the building's loss."""

    names: tuple[str, ...]
    power_w: np.ndarray
    gain_db: np.ndarray
    indoor_m: np.ndarray
    tracks: dict[int, Track]

    @property
    def step_s(self) -> float:
        """Mean gains hold for this long, in which the fastest node moves a metre."""
        speeds = [track.speed_m_per_s for track in self.tracks.values()]
        return _STEP_M / max(speeds) if speeds else np.inf


def cells_of(stations: np.ndarray, every_station: np.ndarray) -> dict[int, list[int]]:
    """For `every_station` in order, the places in `stations` that name it."""
    cells: dict[int, list[int]] = {station: [] for station in every_station.tolist()}
    for place, station in enumerate(stations.tolist()):
        cells[station].append(place)
    return cells


def equip(
    settings: SettledRadio,
    antennas: Mapping[str, Antenna],
    names: tuple[str, ...],
    positions_m: np.ndarray,
    terminals: np.ndarray,
    stations: np.ndarray,
    every_station: np.ndarray,
    devices: np.ndarray,
    seed: int,
) -> Radios:
    """Give each node its radio. `stations` has the base station of each of the `terminals`.

    A node whose track is in a table has its row of `positions_m` set to where that begins.
    """
    for node, cells in Counter(terminals.tolist()).most_common(1):
        if cells > 1:
            raise InputError(
                f"{names[node]} is a terminal of {cells} cells, expected one. In an edge of a "
                "cell, `from` is the terminal and `to` the base station",
                ("network", "topology"),
            )
    station_of = dict(zip(terminals.tolist(), stations.tolist(), strict=True))
    fixed = cells_of(stations, every_station)
    equipped = sorted({*station_of, *fixed, *devices.tolist()})
    for name in antennas.keys() - {names[node] for node in equipped}:
        refuse_radio_keys(name, antennas[name])
    listed = _listed_tracks(settings, antennas, {names[node]: node for node in equipped})
    for node, track in listed.items():
        _start_at(track, names[node], antennas, positions_m[node])
    for node in equipped:
        _check_position(settings, names[node], positions_m[node], node in station_of)

    radios = Radios(names, *np.zeros((3, len(names))), {})  # type: ignore[call-arg]
    discs: dict[int | None, tuple[np.ndarray, float]] = {}
    for node in equipped:
        name = names[node]
        own = antennas.get(name, _NO_CHANGE)
        usual_w, usual_db = settings.tx_power, settings.terminal_gain if node in station_of else 0.0
        if node in fixed:
            usual_w, usual_db = settings.station_power, settings.station_gain
        radios.power_w[node] = own.tx_power or usual_w
        radios.gain_db[node] = usual_db if own.antenna_gain is None else own.antenna_gain
        building = own.penetration or (settings.penetration if node in station_of else "none")
        _house(radios, node, building, settings, seed)

        mobility, start_m = own.mobility, positions_m[node, :2]
        if mobility is None and node not in fixed:
            mobility = settings.mobility
        if node in listed:
            if listed[node].speed_m_per_s:
                radios.tracks[node] = listed[node]
        elif isinstance(mobility, Linear) and any(mobility.velocity):
            radios.tracks[node] = straight_track(mobility, start_m)
        elif isinstance(mobility, RandomWaypoint):
            station = station_of.get(node)
            if station not in discs:
                group = terminals[fixed[station]] if station is not None else equipped
                places_m = positions_m[group, :2]
                middle_m = places_m.mean(0) if station is None else positions_m[station, :2]
                discs[station] = middle_m, max(np.linalg.norm(places_m - middle_m, axis=1).max(), 1)
            middle_m, reach_m = discs[station]
            stream = generator(seed, "waypoints", name)
            track = waypoint_track(mobility, start_m, middle_m, mobility.radius or reach_m, stream)
            radios.tracks[node] = track
    return radios


def _listed_tracks(
    settings: RadioSettings, antennas: Mapping[str, Antenna], equipped: Mapping[str, int]
) -> dict[int, Track]:
    """The tracks in the network's table, and in those of single nodes, which come first."""
    own = {name: antenna.mobility for name, antenna in antennas.items() if antenna.mobility}
    if not any(isinstance(each, PositionTable) for each in (settings.mobility, *own.values())):
        return {}
    # Arrow is slow to import, and most scenarios have no table.
    from netsim.radio.position_tables import read_tracks

    listed = {}
    if isinstance(settings.mobility, PositionTable):
        key: Key = ("network", "radio", "mobility", "file")
        for name, track in read_tracks(settings.mobility, key).items():
            if name not in equipped:
                raise InputError(
                    f"{settings.mobility.file} has rows for {name!r}, which is no node with a "
                    f"radio; {suggest(name, equipped)}",
                    key,
                )
            if name not in own:
                listed[equipped[name]] = track
    for name, mobility in own.items():
        if isinstance(mobility, PositionTable) and name in equipped:
            key = ("nodes", name, "mobility", "file")
            tracks = read_tracks(mobility, key)
            if name not in tracks:
                hint = suggest(name, tracks)
                raise InputError(f"{mobility.file} has no rows for {name!r}; {hint}", key)
            listed[equipped[name]] = tracks[name]
    return listed


def _start_at(
    track: Track, name: str, antennas: Mapping[str, Antenna], position_m: np.ndarray
) -> None:
    given, (x_m, y_m) = antennas.get(name, _NO_CHANGE).position, track.points_m[0]
    if given and not np.allclose(given[:2], (x_m, y_m)):
        raise InputError(
            f"the table of positions has {name} start at [{x_m:g} m, {y_m:g} m]; give the same, "
            "with its height, or remove this key",
            ("nodes", name, "position"),
        )
    position_m[:2] = x_m, y_m


def refuse_radio_keys(name: str, antenna: Antenna) -> None:
    """For a node without a radio link, on which a radio's settings would be lost."""
    for key in Antenna.model_fields:
        if key != "position" and getattr(antenna, key) is not None:
            raise InputError(f"{name} has no radio link", ("nodes", name, key))


def _check_position(
    settings: RadioSettings, name: str, position_m: np.ndarray, is_terminal: bool
) -> None:
    key, model = ("nodes", name, "position"), settings.pathloss
    if np.isnan(position_m).any():
        raise InputError(f"{name} has a radio link and needs a position, such as [0 m, 50 m]", key)
    low_m, high_m = model.terminal_height_range_m
    high_m = high_m if is_terminal else np.inf
    if not low_m <= position_m[2] <= high_m:
        reach = f"from {low_m:g} m to {high_m:g} m" if is_terminal else f"from {low_m:g} m up"
        found = f"found a height of {position_m[2]:g} m"
        raise InputError(f"{found}, but the {model.kind} model holds {reach}", key)


def _house(
    radios: Radios, node: int, building: Building, settings: RadioSettings, seed: int
) -> None:
    """The loss into a building, TR 38.901, 7.4.3.1: its wall, the way inside, and a spread."""
    if building == "none":
        return
    stream = generator(seed, "building", radios.names[node])
    depth_m = stream.uniform(0, 10 if settings.pathloss.kind == "rma" else 25, 2).min()
    wall_db, sigma_db = wall_loss_db(building, settings.carrier)
    spread_db = stream.normal(0, sigma_db) if settings.shadowing else 0
    radios.indoor_m[node] = depth_m
    radios.gain_db[node] -= wall_db + _INDOOR_DB_PER_M * depth_m + spread_db
