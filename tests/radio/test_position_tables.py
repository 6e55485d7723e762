import re

import numpy as np
import pytest

from netsim.errors import InputError
from netsim.study.trials.hashing import hashes
from tests.network.rig import topology_of
from tests.support import trial

PLAIN = "time,node,x,y\n0,1,20,0\n10,1,120,0\n2,2,0,30.5\n4,2,0,50.5\n0,3,40,40\n"


def network(path, shape="star", **keys):
    mobility = {"kind": "table", "file": path, **keys}
    return {"topology": {"kind": shape, "nodes": 4}, "radio": {"mobility": mobility}}


def laid_out(tmp_path, text, nodes=None, **keys):
    (tmp_path / "tracks.csv").write_text(text)
    return topology_of(network(tmp_path / "tracks.csv", **keys), nodes)


@pytest.mark.parametrize(
    ("text", "keys"),
    [
        (PLAIN, {}),
        (PLAIN, {"shape": "line"}),
        (PLAIN.partition("\n")[2], {}),
        ("Tracks of Monday\n\n" + PLAIN.replace(",", ";").replace(".", ","), {}),
        (re.sub(r"[\d.]+", lambda cell: f"{float(cell[0]):.18e}", PLAIN), {}),
        (PLAIN.replace("10,1,", "10,1.0,"), {}),
        (PLAIN.replace("node", "tag_id"), {}),
        (PLAIN.replace("time,node,x,y", "timestep_time,vehicle_id,vehicle_x,vehicle_y"), {}),
        (PLAIN.replace(",", "\t").replace("\n", "\r\n"), {}),
        ("y,UE id,x,t,speed\n0,1,120,10,1\n40,3,40,0,\n50.5,2,0,4,\n30.5,2,0,2,\n0,1,20,0,\n", {}),
        (
            "time_ms,node,x (km),y\n0,1,.02,0\n1e4,1,.12,0\n2e3,2,0,30.5\n4e3,2,0,50.5\n0,3,.04,40",
            {},
        ),
        (
            "time,node,x,y\n0,1.0,2,0\n1,1.0,12,0\n.2,2.0,0,3.05\n.4,2.0,0,5.05\n0,3.0,4,4\n",
            {"time_unit": "10 s", "length_unit": "10 m"},
        ),
        (
            "timestamp,node,x,y\n2024-03-01 23:59:59,2,0,30.5\n2024-03-02 00:00:01,2,0,50.5\n"
            "2024-03-01 23:59:57,1,20,0\n2024-03-02 00:00:07,1,120,0\n"
            "2024-03-02 00:00:00,3,40,40\n",
            {},
        ),
        (
            "time,node,x,y\n1700000000,1,20,0\n1700000010,1,120,0\n1700000002,2,0,30.5\n"
            "1700000004,2,0,50.5\n1700000000,3,40,40\n",
            {},
        ),
    ],
)
def test_nodes_go_straight_between_their_rows_and_rest_before_and_after(tmp_path, text, keys):
    topology = laid_out(tmp_path, text, **keys)
    places_m = topology.radio.propagation.places_m(np.array([0, 3, 20]))[..., :2]
    np.testing.assert_allclose(places_m[:, 0], [[20, 0], [50, 0], [120, 0]])
    np.testing.assert_allclose(places_m[:, 1], [[0, 30.5], [0, 40.5], [0, 50.5]])
    np.testing.assert_allclose(places_m[:, 2], [[40, 40]] * 3)
    assert np.ptp(places_m[:, 3], axis=0).max() == 0
    np.testing.assert_allclose(topology.positions_m[:4, :2], places_m[0, :4])
    assert topology.radio.radios.step_s == pytest.approx(0.1)


def test_a_table_places_nodes_that_have_no_other_position(tmp_path):
    (path := tmp_path / "tracks.csv").write_text("time,node,x,y\n0,a,50,0\n0,mast,0,0\n9,a,60,0\n")
    shape = {"kind": "edges", "edges": [{"from": "a", "to": "mast", "medium": "cell"}]}
    own = {"mobility": {"kind": "table", "file": path}}
    topology = topology_of({"topology": shape, "radio": {}}, {"a": own, "mast": own})
    assert topology.positions_m[:2].tolist() == [[50, 0, 1.5], [0, 0, 10]]


@pytest.mark.parametrize(
    ("text", "words"),
    [
        ("", "has no rows"),
        ("time,node,x,y\n", "has no rows"),
        ("time,node,x\n0,1,5\n", "name exactly one of them `y`"),
        ("time,node,lat,lon\n0,1,48.1,11.5\n", "project latitude and longitude"),
        ("0,1,5\n1,1,6\n", "3 columns and no header"),
        (PLAIN + "5,2,east,3\n", r"line 7, column 'x': found 'east', expected a number"),
        (PLAIN + "5,2,,3\n", "line 7, column 'x'"),
        (PLAIN + "-1,2,0,30\n", "line 7, column 'time'"),
        ("time,node,x,y\n1700000000000,1,20,0\n", "Unix time in milliseconds"),
        (PLAIN + "5,,0,30\n", "expected a node's name"),
        (PLAIN + "4,2,9,50.5\n", "line 7: the node is 9 m from its place in line 5, at the same"),
        (PLAIN + "5,2,9e5,0\n", "expected at most 10 km/s"),
        (PLAIN + "0,7,9,9\n", "rows for '7', which is no node"),
    ],
)
def test_a_bad_table_is_refused_with_its_place(tmp_path, text, words):
    with pytest.raises(InputError, match=words) as caught:
        laid_out(tmp_path, text)
    assert caught.value.key == ("network", "radio", "mobility", "file")


def test_settings_that_contradict_the_table_are_refused(tmp_path):
    with pytest.raises(InputError, match=r"has 1 start at \[20 m, 0 m\]"):
        laid_out(tmp_path, PLAIN, {1: {"position": [30, 0]}})
    with pytest.raises(InputError, match="time_unit differs"):
        laid_out(tmp_path, PLAIN.replace("time", "time_s"), time_unit="1 ms")
    with pytest.raises(InputError, match="has no rows for '4'"):
        laid_out(
            tmp_path, PLAIN, {4: {"mobility": {"kind": "table", "file": tmp_path / "tracks.csv"}}}
        )


def test_an_edited_table_makes_a_new_run_but_no_new_training(tmp_path):
    path, found = tmp_path / "tracks.csv", []
    for text in (PLAIN, PLAIN.replace("120", "130.0")):
        path.write_text(text)
        found.append(hashes(trial("fl", network=network(path))))
    assert found[0].run != found[1].run and found[0].recording == found[1].recording
