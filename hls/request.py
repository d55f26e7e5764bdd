"""What a user asks of the compiler."""

import math
from collections.abc import Mapping
from dataclasses import dataclass, field

from dpdforge.hls.blocking import MOST_BLOCK, MOST_WARMUP
from dpdforge.hls.budget import Budget
from dpdforge.hls.parts import DEFAULT_PART, Resources, capacity
from dpdforge.hls.radio import check_beat
from dpdforge.hls.reloadable import MODES
from dpdforge.model.errors import InputError

BACKENDS = ("vitis", "hls4ml")
MOST_SAMPLES_PER_CLOCK = 32
MOST_FRAC_BITS = 24
MOST_CHANNELS = 256


def _require(name: str, value: float | None, low: float, high: float) -> None:
    if value is not None and not low <= value <= high:
        raise InputError(f"{name} is {value:g}: give a value from {low:g} to {high:g}")


@dataclass(frozen=True)
class Request:
    """Whatever is None, and any node that `frac_bits` leaves out, is the compiler's to choose."""

    sample_rate_hz: float
    clock_hz: float = 400e6
    part: str = DEFAULT_PART
    backend: str = "vitis"
    budget: Budget = field(default_factory=Budget)
    caps: Resources = field(default_factory=lambda: Resources(*[math.inf] * 4))
    frac_bits: Mapping[str, int] = field(default_factory=dict)  # The key "all" is every node.
    lanes: int | None = None
    block: int | None = None
    warmup: int | None = None
    reload: str = "none"
    channels: int = 1
    converter_beat: int | None = None

    def __post_init__(self) -> None:
        capacity(self.part)
        check_beat(self.converter_beat)
        if self.backend not in BACKENDS:
            raise InputError(f"the back end {self.backend!r} is unknown: give vitis or hls4ml")
        if self.reload not in MODES:
            raise InputError(f"--reload {self.reload} is unknown: give none, head or all")
        if self.reload != "none" and self.backend == "hls4ml":
            raise InputError("hls4ml's weights are constants: give --backend vitis with --reload")
        _require("the clock in Hz", self.clock_hz, 1e6, 1e9)
        _require("the number of channels", self.channels, 1, MOST_CHANNELS)
        fastest = MOST_SAMPLES_PER_CLOCK * self.clock_hz / self.channels
        _require("the rate in Hz", self.sample_rate_hz, 1e3, fastest)
        _require("the ACLR loss in dB", self.budget.aclr_loss_db, 0.01, 40)
        _require("the NMSE loss in dB", self.budget.nmse_loss_db, 0.01, 40)
        _require("the error in dB", self.budget.error_db, -120, -10)
        _require("the number of lanes", self.lanes, 1, 256)
        _require("the block", self.block, 1, MOST_BLOCK)
        _require("the warm-up", self.warmup, 0, MOST_WARMUP)
        for name, cap in self.caps._asdict().items():
            _require(f"the cap on {name}", cap, 0, math.inf)
        for name, bits in self.frac_bits.items():
            _require(f"the fraction bits of {name}", bits, 2, MOST_FRAC_BITS)

    @property
    def plan_by_hand(self) -> bool:
        return (self.lanes, self.block, self.warmup) != (None, None, None)
