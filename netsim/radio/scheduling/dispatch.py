"""Hands a band to its scheduler."""

from netsim.compiled import Record, inner
from netsim.radio.scheduling import (
    device_to_device,
    equal,
    finish_together,
    fixed,
    max_rate,
    proportional_fair,
    round_robin,
    user,
)
from netsim.radio.scheduling.band import takes_turns
from netsim.radio.state import (
    EQUAL,
    FINISH_TOGETHER,
    FIXED,
    MAX_RATE,
    PROPORTIONAL_FAIR,
    ROUND_ROBIN,
    USER,
    RadioState,
)


@inner
def allocate(radio: RadioState, band: Record, block: int, now_s: float) -> None:
    """Share the band for `band.slot`, knowing the fading of `block`.

    Its chunks follow those in use, so set `radio.chunk_count` to 0 once those are done with.
    """
    if takes_turns(band) and band.slot != band.turn_slot:
        round_robin.next_turn(radio, band)
    for at in range(band.first, band.first + band.count):
        link = radio.links[radio.active[at]]
        link.width, link.chunk, link.share = 0.0, -1, 0.0
    if band.scheduler == FIXED:
        fixed.allocate(radio, band)
    elif band.scheduler == EQUAL:
        equal.allocate(radio, band)
    elif band.scheduler == FINISH_TOGETHER:
        finish_together.allocate(radio, band)
    elif band.scheduler == ROUND_ROBIN:
        round_robin.allocate(radio, band)
    elif band.scheduler == PROPORTIONAL_FAIR:
        proportional_fair.allocate(radio, band, block, now_s)
    elif band.scheduler == MAX_RATE:
        max_rate.allocate(radio, band, block)
    elif band.scheduler == USER:
        user.allocate(radio, band, block, now_s)
    else:
        device_to_device.allocate(radio, band)
