from netsim.results.charts.winner_maps import Crossing, apart


def test_crossovers_whose_labels_would_overlap_share_one():
    near = [Crossing(0, 6.1, "113 Mbit/s", True), Crossing(0, 5.93, "92 Mbit/s", False)]
    others = [Crossing(0, 7.0, "316 Mbit/s", False), Crossing(1, 7.0, "316 Mbit/s", False)]
    assert apart(near + others) == [Crossing(0, 5.93, "92 Mbit/s, 113 Mbit/s", True), *others]
