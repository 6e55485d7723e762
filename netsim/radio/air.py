"""The state of the radio links while a run goes on, as the compiled code sees it."""

import numpy as np

from netsim.compiled import Shared, row_type
from netsim.errors import SimulationError
from netsim.radio.doppler import SAMPLES_PER_CYCLE, jakes_records
from netsim.radio.draws import link_keys, node_keys
from netsim.radio.pathloss import LIGHT_M_PER_S
from netsim.radio.plan import SIDELINK, UPLINK, RadioPlan
from netsim.radio.settings import NewRadio, NoFading, Rician, UserSlices
from netsim.radio.user_slices import Demand, UserScheduler
from netsim.units import readable

POLICIES = (
    "fixed",
    "equal",
    "finish-together",
    "round-robin",
    "proportional-fair",
    "max-rate",
    "python",
)
FIXED, EQUAL, FINISH_TOGETHER, ROUND_ROBIN, PROPORTIONAL_FAIR, MAX_RATE, USER, REUSE = range(8)
STEADY, BLOCKS, DOPPLER = range(3)
NEVER = 1 << 62

_WALKING_M_PER_S = 3 / 3.6
_STEP_M = 1.0
_GAINS_AT_ONCE = 20_000
_NR_ESTIMATE_GAP = 2.0

LINK = row_type(
    src=int,
    dst=int,
    pair=int,
    key=np.uint64,
    pace=float,  # samples of the Doppler records per fading block
    fade=float,  # the last that was measured
    fade_block=int,
    fade_subband=int,
    power_w=float,
    slice_start=float,
    slice_width=float,
    # What the link asks the scheduler for.
    backlog_bits=int,
    want=float,
    urgent=bool,
    mate=int,  # the next receiver of the broadcast that it is sending
    # What it gets.
    width=float,
    piece=int,
    interference=float,  # over the noise
    # The scheduler's memory.
    had_turn=bool,
    weight=float,
    share=float,
    recent_bits=float,
    recent_s=float,
    quality_block=int,
    quality_step=int,
    mean_quality=float,
    clock_s=float,
    band_time_s=float,
    # At the Shannon rate: progress through the next packets to leave.
    rate_bps=float,
    sinr=float,
    goal_bits=int,
    done_bits=float,
    finish_s=float,
    tx_j=float,
    rx_j=float,
    # With NR.
    mcs=int,
    first_block=int,
    last_block=int,
    due_block=int,
    offered_bits=int,
    in_front=bool,
    blocked_bits=int,  # the part of the backlog that is in transport blocks
    ready_slot=int,
    fresh_slot=int,
    fresh_bits=int,  # the part of the backlog that came too late for slots before fresh_slot
    failures=int,
)
BAND = row_type(
    number=int,
    direction=int,
    policy=int,
    first=int,  # its links with a backlog are `air.active[first : first + count]`
    count=int,
    slot=int,
    turn_slot=int,
    duty=float,  # the part of this slot that the band may use
    stale=bool,
    until_s=float,
    asked_s=float,  # when the user's scheduler is asked
)
PIECE = row_type(subband=int, width=float, next=int, sinr=float)


class Air(Shared):
    """All bands, their links, and the channel. A network with no radio has an empty one."""

    def __init__(self, plan: RadioPlan | None, seed: int) -> None:
        super().__init__(
            links=np.zeros(0, LINK),
            bands=np.zeros(0, BAND),
            active=np.zeros(0, int),
            scratch=np.zeros(0, int),
            pieces=np.zeros(0, PIECE),
            piece_count=0,
            edges=np.zeros(0),
            units=0.0,
            unit_hz=0.0,
            whole_units=False,
            free_from_slot=np.zeros((0, 0), int),  # by link and HARQ process
            slot_s=0.0,
            duties=np.ones((3, 1)),
            # The mean gain over the noise of one unit, by step of the nodes' movement and by pair.
            gains=np.zeros((0, 0)),
            usable=np.zeros((0, 0), bool),
            first_step=0,
            step=0,
            step_s=np.inf,
            fading=STEADY,
            block_s=np.inf,
            steady_amplitude=0.0,
            scattered_amplitude=1.0,
            records=np.zeros((2, 0), np.complex64),
            quality=np.zeros((0, 0)),
            user_shares=np.zeros((0, 0)),
            gap=1.0,
            cap=np.inf,
            window_s=np.inf,
            device=np.zeros(0, int),
            engaged=np.zeros(0, bool),
            reuse_sir=1.0,
            efficiency=1.0,
            transmit_w=0.0,
            receive_w=0.0,
        )
        if plan:
            self.plan = plan
            self._lay_bands(plan)
            self._set_channel(plan, seed)

    def _lay_bands(self, plan: RadioPlan) -> None:
        settings, phy = plan.settings, plan.settings.phy
        self.links = links = np.zeros(len(plan.src), LINK)
        links["src"], links["dst"], links["pair"] = plan.src, plan.dst, plan.pair
        links["power_w"] = plan.radios.power_w[plan.src]
        links["slice_start"], links["slice_width"] = plan.slices.T
        links[["mate", "first_block", "last_block", "due_block"]] = -1
        links[["quality_step", "fade_subband"]] = -1
        self.bands = bands = np.zeros(len(plan.bands), BAND)
        sizes = np.array([len(band.links) for band in plan.bands])
        bands["number"], bands["first"] = np.arange(len(bands)), sizes.cumsum() - sizes
        bands["direction"] = [band.direction for band in plan.bands]
        policy = POLICIES.index(settings.slices.kind)
        bands["policy"] = np.where(bands["direction"] == SIDELINK, REUSE, policy)
        self.active, self.scratch = np.zeros(sizes.sum(), int), np.zeros(sizes.max(), int)

        self.edges, self.units, self.unit_hz = plan.subband_edges, plan.units, plan.unit_hz
        subbands, devices = len(self.edges) - 1, plan.device.max() + 1
        self.pieces = np.zeros(sizes.max() + subbands * (1 + devices), PIECE)
        self.quality = np.zeros((len(links), subbands))
        self.device, self.engaged = plan.device, np.zeros(len(plan.device), bool)
        self.reuse_sir = 10 ** (settings.reuse_sir / 10)
        self.window_s = getattr(settings.slices, "window", np.inf)
        if isinstance(settings.slices, UserSlices):
            code = settings.slices.function
            self.scheduler = UserScheduler(code.load(), code.name, plan.subband_edges)
            self.user_shares = np.zeros_like(self.quality)
            self.pieces = np.zeros(len(self.pieces) + sizes.max() * subbands, PIECE)
        self.duties = plan.duties()
        if isinstance(phy, NewRadio):
            assert plan.grid
            self.free_from_slot = np.zeros((len(links), phy.harq_processes), int)
            self.whole_units, self.slot_s, self.gap = True, plan.grid.slot_s, _NR_ESTIMATE_GAP
            self.cap = plan.grid.formats["efficiency"][0, -1 if phy.mcs is None else phy.mcs, 1]
        else:
            self.slot_s, self.gap, self.cap = phy.slot, 10 ** (phy.gap / 10), phy.cap or np.inf
        energy = settings.energy
        self.efficiency = energy.efficiency
        self.transmit_w, self.receive_w = energy.transmit, energy.receive

    def _set_channel(self, plan: RadioPlan, seed: int) -> None:
        settings, fading = plan.settings, plan.settings.fading
        speeds = np.zeros(len(plan.device))
        for node, track in plan.radios.tracks.items():
            speeds[node] = track.speed_m_per_s
        if speeds.any():
            self.step_s = _STEP_M / speeds.max()
        self.load_gains(0)
        if isinstance(fading, NoFading):
            return
        mutual = (plan.direction == SIDELINK) | bool(settings.tdd)
        keys = node_keys(seed, "fading", plan.radios.names)
        self.links["key"] = link_keys(keys, plan.src, plan.dst, mutual)
        if isinstance(fading, Rician):
            k = 10 ** (fading.k / 10)
            self.steady_amplitude, self.scattered_amplitude = np.sqrt(np.array([k, 1]) / (k + 1))
        if fading.coherence:
            self.fading, self.block_s = BLOCKS, fading.coherence
            return
        per_m = settings.carrier / LIGHT_M_PER_S
        own_hz = (speeds[plan.src] + speeds[plan.dst]) * per_m * (plan.direction >= 0)
        doppler_hz = np.maximum(fading.doppler or _WALKING_M_PER_S * per_m, own_hz)
        self.fading, self.block_s = DOPPLER, 1 / (SAMPLES_PER_CYCLE * doppler_hz.max())
        self.links["pace"], self.records = doppler_hz / doppler_hz.max(), jakes_records()

    def load_gains(self, step: int) -> None:
        """Work out the mean gains for some steps of the nodes' movement, from `step` on."""
        plan, paths = self.plan, self.plan.start
        usable = np.ones(paths.gain_db.shape, bool)
        if tracks := plan.radios.tracks:
            steps = np.arange(step, step + np.clip(_GAINS_AT_ONCE // paths.gain_db.size, 1, 256))
            paths = plan.propagation.at(steps * self.step_s)
            usable = paths.ground_m <= plan.settings.pathloss.ground_range_m[1]
            # A node on a closed track comes back, so its traffic can wait for it.
            returns = [node for node, track in tracks.items() if track.closed]
            links = plan.links
            links = links[~(np.isin(plan.src[links], returns) | np.isin(plan.dst[links], returns))]
            when, which = np.nonzero(plan.shortfall_db(paths, links) > 0)
            usable[when, plan.pair[links[which]]] = False
        self.first_step, self.usable = step, np.ascontiguousarray(usable)
        self.gains = np.ascontiguousarray(10 ** (paths.gain_db / 10) / plan.noise_w_per_unit)

    def ask_user(self, number: int) -> None:
        band = self.bands[number]
        at = self.active[band["first"] : band["first"] + band["count"]]
        if not len(at := at[self.links["want"][at] > 0]):
            return
        links, now_s, uplink = self.links[at], band["asked_s"], band["direction"] == UPLINK
        demand = Demand(
            time_s=float(now_s),
            uplink=bool(uplink),
            terminals=[self.plan.radios.names[node] for node in links["src" if uplink else "dst"]],
            backlog_bits=links["backlog_bits"] - links["done_bits"],
            efficiency=self.quality[at],
            recent_bps=links["recent_bits"]
            * np.exp((links["recent_s"] - now_s) / self.window_s)
            / self.window_s,
        )
        self.user_shares[at] = self.scheduler(demand)

    def out_of_reach(self, link: int) -> None:
        time_s, model = self.step * self.step_s, self.plan.settings.pathloss
        ground_m = self.plan.propagation.at(np.array([time_s])).ground_m[0, self.plan.pair[link]]
        too_far = ground_m > model.ground_range_m[1]
        raise SimulationError(
            f"at {readable(time_s, 's')} the link {self.plan.name(link)} has data to send, but its "
            f"ends have moved {readable(ground_m, 'm')} apart, where "
            f"{f'the {model.kind} model does not hold' if too_far else 'it can no longer close'}; "
            "slow the nodes, or limit their mobility's duration or radius"
        )

    def never_decodes(self, link: int) -> None:
        raise SimulationError(
            f"the link {self.plan.name(link)} has failed {self.links['failures'][link]:,} "
            "transmissions in a row; raise the power or antenna gain, or lower a fixed mcs"
        )
