import pytest

from netsim.agents.settings import Availability
from netsim.errors import InputError

CLEAN = "0.5,2,down\n1.25,Zürich,hub,down\n3,2,up\n"
SAVED = {
    "excel": "\ufefftime,a,b,state\r\n0.5,2,,down\r\n1.25,Zürich,hub,DOWN\r\n3,2,,Up\r\n,,,\r\n",
    "semicolons": "Time (s);Node;State\n0,5;2;down;\n1,25;Zürich;hub;down\n3;2;up;\n",
    "tabs": CLEAN.replace(",", "\t"),
    "a title": "Outages; 3 May\n\ntime,node,state\n" + CLEAN.replace("\n", "\n\n"),
    "units": '500 ms, 2, down\n"1250ms","Zürich","hub","down"\n3 s,2,up',
}
REFUSED = {
    "node,time,state\n2,3,down\n": ":1: the time must be the first column",
    "time_ms,node,state\n500,2,down\n": ":1: bare times are seconds; move ms into each row",
    "a,3,down\n": ":1: found 'a'",
    "time,node,state\n": "has no row that starts with a time",
    "1,2,down\n,2,up\n": ":2: ",
    "0,5,1,2,down\n": ":1: found 5 cells separated by ','",
}


def events(folder, text):
    (file := folder / "up and down.csv").write_bytes(text.encode())
    return Availability(file=file).events()


@pytest.mark.parametrize("way", SAVED)
def test_events_as_people_save_them_are_those_of_the_clean_file(way, tmp_path):
    clean = events(tmp_path, CLEAN)
    assert [(each.at, each.node or each.link, each.state) for each in clean] == [
        (0.5, "2", "down"),
        (1.25, ("Zürich", "hub"), "down"),
        (3, "2", "up"),
    ]
    assert events(tmp_path, SAVED[way]) == clean


@pytest.mark.parametrize(("text", "message"), REFUSED.items())
def test_a_file_that_could_be_misread_is_refused_by_line(text, message, tmp_path):
    with pytest.raises(InputError, match=message):
        events(tmp_path, text)
