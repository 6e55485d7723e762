"""Wi-Fi against timelines and link budgets worked by hand."""

import numpy as np
import pytest
from pydantic import ValidationError

from netsim.errors import InputError
from netsim.network.settings import NetworkSettings
from netsim.radio.wifi import frames
from netsim.radio.wifi.settings import Wifi
from tests.network.rig import NO_HEADERS, assert_empty, carry, cell, topology_of, with_snr
from tests.support import run

PACKET = 12_000
LEGACY = {"standard": "802.11a", "mcs": 54}
SENDING_W, RECEIVING_W = 0.1 / 0.35 + 0.1, 0.1


def near(stations=1, transport="reliable", radio=(), **phy):
    return cell([3] * stations, transport=transport, phy={"kind": "wifi", **phy}, **dict(radio))


def at_snr(snr_db, transport="reliable", radio=(), **phy):
    radio = {"tx_power": "23 dBm", "phy": {"kind": "wifi", **phy}, **dict(radio)}
    network, sites, _ = with_snr(snr_db, **radio)
    return network | {"transport": transport}, sites


def send(setting, traffic, **options):
    network, sites = setting
    return carry(network, traffic, sites, trace=["slots", "packets"], **options)


def uploads(stations, bits):
    return [(0, station + 1, "hub", bits) for station in range(stations)]


def test_a_packet_takes_a_difs_and_its_frame_and_pays_for_the_ack():
    result = send(near(**LEGACY), [(1, 1, "hub", PACKET)])
    message, link = result.messages.iloc[0], result.links.loc["1", "hub"]
    # 1,536 B and 22 bits fill 57 symbols of 216 bits. The ACK is two symbols at 24 Mbit/s.
    assert message.delivered_s - 1 == pytest.approx(34e-6 + 248e-6 + 1e-8, abs=1e-10)
    assert (message.transmission_s, message.slot_wait_s) == pytest.approx((248e-6, 34e-6))
    assert (message.wire_bits, link.airtime_s) == (8 * 1536, pytest.approx(276e-6))
    assert link.tx_energy_j == pytest.approx(248e-6 * SENDING_W + 28e-6 * RECEIVING_W)
    assert link.rx_energy_j == pytest.approx(248e-6 * RECEIVING_W + 28e-6 * SENDING_W)
    assert result.slots.loc[0, ["mcs", "bandwidth_hz", "attempt"]].tolist() == [54, 20e6, 1]


@pytest.mark.parametrize(("threshold", "extra_us"), [("0 B", 2 * (28 + 16)), ("1536 B", 0)])
def test_rts_and_cts_go_before_frames_above_the_threshold(threshold, extra_us):
    result = send(near(**LEGACY, rts=True, rts_threshold=threshold), [(1, 1, "hub", PACKET)])
    assert 1e6 * (result.delivered_s[0] - 1) == pytest.approx(282 + extra_us, abs=0.02)


@pytest.mark.parametrize(
    ("phy", "bits", "packets"),
    [
        ({"mcs": 7}, PACKET, 37),  # 5.484 ms
        ({"mcs": 11}, PACKET, 42),  # 65,535 B
        ({"mcs": 11}, 800, 64),  # the window
        ({"mcs": 11, "aggregate": 5}, PACKET, 5),
    ],
)
def test_an_aggregate_is_as_long_as_its_limits_allow(phy, bits, packets):
    result = send(near(**phy), [(0, 1, "hub", bits)] * 100)
    assert (result.delivered_s == result.delivered_s[0]).sum() == packets


@pytest.mark.parametrize(
    ("mhz", "guard", "mbps"),
    [(20, 0.8, 143.4), (40, 3.2, 243.8), (80, 1.6, 567.1), (160, 0.8, 1201)],
)
def test_the_top_rates_are_the_standards(mhz, guard, mbps):
    setting = near(guard_interval=f"{guard} us", radio={"bandwidth": f"{mhz} MHz"})
    rates_bps = send(setting, [(0, 1, "hub", 8)]).links.capacity_bps
    assert rates_bps.tolist() == pytest.approx([mbps * 1e6] * 2, rel=3e-4)


@pytest.mark.parametrize(
    ("mcs", "size", "snr_db", "lost"),
    [
        (0, 32, 0.5, 0.0085),
        (0, 1458, 1.5, 0.0112),
        (3, 32, 8, 0.108),
        (4, 1458, 12, 0.514),
        (7, 32, 18, 0.111),
        (7, 1458, 20.5, 0.01),
        (11, 1458, 29.25, 0.0131),
    ],
)
def test_errors_follow_ns3s_tables_away_from_the_points_that_were_read(mcs, size, snr_db, lost):
    shape = frames.air_interface(Wifi(), 20e6).data[0, mcs]
    chances = [
        -np.expm1(-8 * size * frames.errors_per_bit(shape, 10 ** (db / 10)))
        for db in (snr_db + 0.4, snr_db - 0.4)
    ]
    assert chances[0] < lost < chances[1]


def test_only_the_missing_packets_of_an_aggregate_go_again_and_order_is_kept():
    network, sites = at_snr([19.58], mcs=7)
    network["packet"] = {"payload": "1416 B", "header": 0}  # 1,458 B in the frame
    result = send((network, sites), [(0, 1, "hub", 5000 * 8 * 1416)])
    assert result.links.retries["1", "hub"] / 5000 == pytest.approx(1 / 0.9 - 1, rel=0.15)
    assert result.packets.packet.tolist() == list(range(5000))


@pytest.mark.parametrize("transport", ["datagram", "tcp", "reliable"])
def test_a_packet_is_given_up_at_the_limit_but_not_under_reliable(transport):
    setting = at_snr([17.6], transport, **LEGACY, attempts=2)
    result = send(setting, [(0, 1, "hub", 2000 * PACKET)])
    data = result.packets.query("src == '1'")
    first_fails = (data.attempts > 1).mean()
    assert 0.3 < first_fails < 0.6
    lost = (data.outcome == "lost").mean()
    assert lost == pytest.approx(0 if transport == "reliable" else first_fails**2, abs=0.03)
    assert (data.attempts.max() > 2) == (transport == "reliable")
    assert result.messages.status[0] == ("partial" if transport == "datagram" else "delivered")


def test_a_packet_whose_ack_is_lost_goes_again_and_arrives_once():
    network, sites = at_snr([30], standard="802.11a", mcs=6)
    network["radio"]["station_power"] = "-7 dBm"  # the ACKs have an SNR of 0 dB
    network["radio"]["fading"] = {"kind": "rician", "k": "20 dB", "coherence": "1 ms"}
    result = send((network, sites), [(0, 1, "hub", 1000 * PACKET)])
    link = result.links.loc["1", "hub"]
    assert link.packets == len(result.slots) == 1000
    assert link.wire_bits > 1005 * 8 * 1536 and link.wire_bits % (8 * 1536) == 0


@pytest.mark.parametrize(("snr_db", "mcs"), [(3, 0), (12, 3), (21, 7), (28, 10), (40, 11)])
def test_the_rate_follows_the_snr(snr_db, mcs):
    assert set(send(at_snr([snr_db]), [(0, 1, "hub", 1e6)]).slots.mcs) == {mcs}


def test_the_rate_follows_the_fading_and_the_distance():
    network, sites = near(radio={"pathloss": "tgax", "fading": "rayleigh"})
    sites[1] |= {"mobility": {"kind": "linear", "velocity": [10, 0]}}
    result = send((network, sites), [(0, 1, "hub", 1e10)], until_s=8)
    by_second = result.slots.groupby(result.slots.start_s // 1).mcs
    assert by_second.mean()[0] > 10 and by_second.mean()[7] < 5 < by_second.nunique().sum() - 8
    assert result.links.retries["1", "hub"] < 0.3 * result.links.packets["1", "hub"]


def test_collisions_do_not_drag_the_rate_down():
    network, sites = near(12, capture=True)
    sites |= {at: {"position": [1.3**at, 0]} for at in range(1, 13)}
    slots = send((network, sites), uploads(12, 1e7)).slots
    assert slots.decoded.mean() < 0.85 and slots.mcs.mean() > 10


def two_cells(apart_m, **phy):
    """Each access point has a station 5 m from it."""
    radio = {"pathloss": "tgax", "shadowing": False, "fading": "none"}
    network = {
        "topology": {"kind": "cells", "nodes": 2, "cells": 2},
        "link": {"capacity": "100 Gbit/s"},
        "radio": radio | {"phy": {"kind": "wifi", **phy}},
        "packet": NO_HEADERS,
    }
    places_m = {"bs1": [0, 0], 1: [0, 5], "bs2": [apart_m, 0], 2: [apart_m, 5]}
    return network, {name: {"position": place_m} for name, place_m in places_m.items()}


@pytest.mark.parametrize(("apart_m", "share"), [(20, 0.5), (300, 1)])
def test_access_points_share_the_channel_if_they_hear_each_other(apart_m, share):
    alone_s = send(two_cells(apart_m, mcs=7), uploads(1, 1e8)).delivered_s[0]
    both_s = send(two_cells(apart_m, mcs=7), uploads(2, 1e8)).delivered_s.max()
    assert alone_s / both_s == pytest.approx(share, rel=0.1)


def test_a_station_joins_the_strongest_access_point_unless_told_to_stay():
    network, sites = two_cells(60)
    swapped = sites | {1: sites[2], 2: sites[1]}
    assert topology_of(network, swapped).route("1", "hub") == ("1", "bs2", "hub")
    times_s = [
        send((network, each), uploads(2, 1e7)).delivered_s.max() for each in (sites, swapped)
    ]
    assert times_s[1] == pytest.approx(times_s[0], rel=0.2)
    network["topology"]["handover"] = "none"
    assert topology_of(network, swapped).route("1", "hub") == ("1", "bs1", "hub")


@pytest.mark.parametrize("ofdma", [False, True])
def test_an_access_point_may_have_no_station(ofdma):
    network, sites = two_cells(60, ofdma=ofdma)
    sites[1] = {"position": [60, -5]}
    assert topology_of(network, sites).data_nodes == ("1", "2")
    links = send((network, sites), uploads(2, 10 * PACKET)).links
    assert links.packets["bs2", "hub"] == 20 and links.packets["bs1", "hub"] == 0


def test_a_note_says_that_moving_stations_do_not_roam():
    network, sites = two_cells(60)
    assert not topology_of(network, sites).notes
    sites[1]["mobility"] = {"kind": "linear", "velocity": [1, 0], "duration": 60}
    assert "do not roam" in topology_of(network, sites).notes[0]


def test_a_steady_interferer_lowers_the_rate():
    setting = two_cells(25, carrier_sense="-40 dBm", capture=True)
    alone, both = (send(setting, uploads(count, 1e8)).slots for count in (1, 2))
    # The other station is 20 dB weaker at an access point than its own.
    assert set(alone.mcs) == {11} and both.mcs.median() == 6


@pytest.mark.parametrize(("sense_dbm", "hidden"), [(-82, True), (-90, False)])
def test_stations_collide_if_they_cannot_hear_each_other(sense_dbm, hidden):
    phy = {"standard": "802.11a", "mcs": 6, "carrier_sense": f"{sense_dbm} dBm"}
    network, sites = near(2, radio={"pathloss": "tgax"}, **phy)
    sites |= {1: {"position": [-60, 0]}, 2: {"position": [60, 0]}}  # -84.5 dBm at each other
    slots = send((network, sites), [(0, 1, "hub", PACKET), (0.001, 2, "hub", PACKET)]).slots
    first = slots.sort_values("start_s").iloc[:2]
    assert (first.start_s.iloc[1] < first.end_s.iloc[0]) == hidden
    assert first.decoded.all() != hidden


def test_a_short_hidden_frame_spoils_only_the_packets_that_it_overlaps():
    network, sites = near(2, "datagram", {"pathloss": "tgax"}, mcs=3, attempts=1)
    sites |= {1: {"position": [-60, 0]}, 2: {"position": [60, 0]}}
    # Each packet of the aggregate takes 0.36 ms, from 0.05 ms on.
    result = send((network, sites), [(0, 1, "hub", 10 * PACKET), (0.0012, 2, "hub", 8)])
    assert result.messages.lost.tolist() == [[3], [0]]


@pytest.mark.parametrize("capture", [False, True])
def test_the_stronger_of_two_frames_in_one_slot_survives_only_with_capture(capture):
    network, sites = near(2, standard="802.11a", mcs=6, capture=capture)
    sites[2] = {"position": [30, 0]}
    first = send((network, sites), uploads(2, PACKET)).slots.iloc[:2]
    assert first.start_s.nunique() == 1 and first.decoded.tolist() == [capture, False]


def test_triggered_stations_send_side_by_side_with_their_power_on_their_unit():
    result = send(at_snr([20] * 9, ofdma=True, mcs=7), uploads(9, 800))
    slots = result.slots
    # A unit of 24 subcarriers takes 120 bits in a symbol of 14.4 us, so 142 B need ten symbols.
    assert (slots.end_s - slots.start_s).tolist() == pytest.approx([48e-6 + 144e-6] * 9)
    # The poll and the trigger, of 82 B each, and between them the reports of three symbols.
    assert slots.start_s.tolist() == pytest.approx([9e-6 + 2 * 52e-6 + 91.2e-6 + 3 * 16e-6] * 9)
    assert slots.snr_db.tolist() == pytest.approx([20 + 10 * np.log10(234 / 24)] * 9, abs=1e-4)
    assert result.links.retries.sum() == 0


@pytest.mark.parametrize(
    ("slices", "subcarriers", "triggers"),
    [("equal", 102, 1), ("fixed", 48, 1), ("round-robin", 234, 2)],
)
def test_slices_choose_the_resource_units(slices, subcarriers, triggers):
    slots = send(near(4, ofdma=True, radio={"slices": slices}), uploads(2, PACKET)).slots
    assert slots.bandwidth_hz.tolist() == pytest.approx([20e6 * subcarriers / 234] * 2)
    assert slots.start_s.nunique() == triggers


def test_an_access_point_that_triggers_gives_each_direction_half_the_time():
    traffic = [*uploads(4, 1e9), (0, "hub", [1, 2, 3, 4], 1e9)]
    slots = send(near(4, ofdma=True), traffic, until_s=1).slots.drop_duplicates("start_s")
    airtimes_s = (slots.end_s - slots.start_s).groupby(slots.src == "hub").sum()
    assert airtimes_s.tolist() == pytest.approx([0.48, 0.48], abs=0.02)


@pytest.mark.parametrize("transport", ["reliable", "datagram"])
def test_a_broadcast_goes_once_at_the_rate_of_its_worst_receiver(transport):
    setting = at_snr([40, 12, 25], transport, {"broadcast": True})
    result = send(setting, [(0, "hub", [1, 2, 3], 10 * PACKET)])
    assert result.slots.mcs.tolist() == [3] and set(result.messages.status) == {"delivered"}
    assert result.messages.wire_bits.tolist() == [8 * (10 * 1544 - 2), 0, 0]
    acks_s = result.links.airtime_s.sum() - (result.slots.end_s - result.slots.start_s).sum()
    assert acks_s == pytest.approx(3 * 32e-6 if transport == "reliable" else 0, abs=1e-12)


@pytest.mark.parametrize("transport", ["reliable", "datagram"])
def test_what_one_receiver_misses_of_a_broadcast_is_repeated_or_lost_to_it_alone(transport):
    setting = at_snr([40, 19.5], transport, {"broadcast": True}, mcs=7)
    result = send(setting, [(0, "hub", [1, 2], 300 * PACKET)])
    lost = result.messages.dropped_packets
    assert lost[0] == 0 and (lost[1] > 10) == (transport == "datagram")
    assert (result.links.retries.sum() > 10) == (transport == "reliable")


def test_a_station_that_dies_frees_the_channel_and_resumes_later():
    events = [(0.01, 1, False), (1, 1, True)]
    result = send(near(2, mcs=7), uploads(2, 1e7), events=events)
    assert result.delivered_s == pytest.approx([1 + 1e7 / 80e6, 1e7 / 80e6], abs=0.03)
    assert not result.slots.query("src == '1'").start_s.between(0.01, 1).any()
    assert_empty(result.state)


def test_every_load_meets_the_same_channel():
    fading = {"kind": "rayleigh", "subband": "20 MHz", "coherence": "1 s"}
    setting = near(2, mcs=0, radio={"fading": fading})
    early = send(setting, [(0.1, 1, "hub", 8), (1.1, 1, "hub", 8)]).slots
    late = send(setting, [(0, 2, "hub", 1e6), (0.9, "hub", 1, 8), (1.9, 1, "hub", 8)]).slots
    assert early.snr_db.nunique() == 2
    assert late.snr_db[-2:].tolist() == pytest.approx(early.snr_db.tolist())


def test_a_mesh_contends_unless_it_asks_for_the_ideal():
    network = {"topology": {"kind": "line", "nodes": 2, "spacing": 10}, "radio": {}}
    wifi, ideal = (
        carry(network | {"preset": preset}, [(0, 1, 2, 512)]).delivered_s[0]
        for preset in (None, "ideal")
    )
    assert wifi == pytest.approx(9e-6 + 44e-6 + 13.6e-6, abs=1e-7) and ideal < 5e-6


@pytest.mark.parametrize("preset", [None, "ideal"])
def test_a_phy_that_names_no_kind_is_the_topologys_usual_one(preset):
    radios = [
        NetworkSettings(preset=preset, topology=shape, radio={"phy": {"mcs": 7}}).radio
        for shape in ("ring", "star")
    ]
    assert [(radio.phy.kind, radio.phy.mcs) for radio in radios] == [("wifi", 7), ("nr", 7)]


def test_a_node_pays_for_listening_until_a_tenth_of_a_second_after_its_last_message():
    flows = [{"from": 1, "to": 2, "size": "1 B", "count": 2, "rate": "1 Hz"}]
    network = {"preset": "wifi-office", "topology": {"kind": "line", "nodes": 3, "spacing": 5}}
    energy = run({"kind": "traffic", "messages": flows}, network=network).tables["energy"]
    connected_j = energy.set_index("node").connected_j
    assert connected_j[["1", "2", "3"]].tolist() == pytest.approx([0.01, 0.01, 0], abs=1e-4)


def wifi(**keys):
    return {"phy": {"kind": "wifi", **keys}}


@pytest.mark.parametrize(
    ("network", "message"),
    [
        ({"radio": wifi(mcs=54)}, r"mcs: found 54, expected an MCS of 802.11ax from 0 to 11"),
        ({"radio": wifi(standard="802.11a", mcs=7)}, "mcs: found 7, expected a rate .* 6, 9"),
        ({"radio": wifi(standard="802.11n")}, "not modelled; expected 802.11ax or 802.11a"),
        ({"radio": {"phy": {"standard": "802.11ax"}}}, "phy.standard: .* add `kind: wifi`"),
        ({"radio": wifi(standard="802.11a", ofdma=True)}, "ofdma: 802.11a has none"),
        ({"radio": wifi(guard_interval="0.4 us")}, "guard_interval: found 0.4 us"),
        ({"radio": wifi(harq_attempts=2)}, "harq_attempts: unknown key"),
        ({"radio": wifi(cw_min=2047)}, "cw_min: found 2047"),
        ({"radio": wifi(rts_threshold="1 kB")}, "rts_threshold: has no effect"),
        ({"radio": wifi() | {"bandwidth": "30 MHz"}}, "bandwidth: found 30 MHz.* 160 MHz"),
        ({"radio": wifi(standard="802.11a") | {"bandwidth": "40 MHz"}}, "802.11a: 20 MHz"),
        ({"radio": wifi() | {"tdd": "DDDSU"}}, "tdd: Wi-Fi has no slots"),
        ({"radio": wifi() | {"slices": "fixed"}}, "slices: .* add `ofdma: true`"),
        ({"radio": wifi(ofdma=True) | {"slices": "max-rate"}}, "slices: found max-rate"),
        ({"radio": wifi(ofdma=True), "topology": "ring"}, "ofdma: needs an access point"),
        ({"radio": {"bandwidth": "5 MHz"}, "topology": "ring"}, "unless you give `phy: shannon`"),
        ({"radio": {"reuse_sir": 3}, "topology": "ring"}, "reuse_sir: .*`phy: shannon`"),
        ({"radio": wifi(), "packet": {"payload": "9000 B"}}, "payload: .* at most 2296 B"),
    ],
    ids=str,
)
def test_settings_that_wifi_lacks_are_refused(network, message):
    with pytest.raises(ValidationError, match=message):
        NetworkSettings(**network)


def test_the_low_band_has_no_wide_channels():
    radio = {"phy": "wifi", "carrier": "2.437 GHz"}
    assert NetworkSettings(radio=radio | {"bandwidth": "40 MHz"}).radio.bandwidth == 40e6
    with pytest.raises(ValidationError, match="channels of at most 40 MHz"):
        NetworkSettings(radio=radio | {"bandwidth": "80 MHz"})


def test_settings_mean_the_same_once_written_out():
    settings = NetworkSettings(topology="ring", radio={})
    assert NetworkSettings.model_validate_json(settings.model_dump_json()).radio == settings.radio


def test_a_station_out_of_reach_is_refused():
    with pytest.raises(InputError, match=r"1->hub can never close.*lower the mcs"):
        topology_of(*at_snr([18], mcs=7))
    with pytest.raises(InputError, match="2001 devices share one band"):
        topology_of({"topology": {"kind": "star", "nodes": 2000}, "radio": wifi()})


def test_wifi_cannot_add_signals_in_the_air():
    with pytest.raises(InputError, match="Wi-Fi cannot add signals"):
        run({"kind": "fl", "over_the_air": {}}, network={"preset": "wifi-office"})
