"""A compiled design: everything that the back ends, the simulators and the reports read."""

from dataclasses import dataclass, replace
from functools import cached_property

from dpdforge.hls.interleaving import interleaved_netlist, interleaved_plan, streams_per_lane
from dpdforge.hls.netlist import Netlist
from dpdforge.hls.plan import StreamPlan


@dataclass(frozen=True)
class Design:
    """The arithmetic, the stream plan, and what they were built for."""

    top: str  # An identifier in C++, Verilog and Tcl.
    netlist: Netlist
    plan: StreamPlan
    sample_rate_hz: float  # Of each channel.
    clock_hz: float
    part: str  # Letters, digits and dashes only.
    input_frac_bits: int = 14
    output_frac_bits: int = 14
    identifier: int = 0  # 32 bits that tell this design from any other.

    @property
    def control(self) -> bool:
        """Whether it has coefficients to reload, and so an AXI4-Lite port."""
        return bool(self.netlist.coefficients)

    @property
    def hls_top(self) -> str:
        """The C++ function. With a register block, that is Verilog around it."""
        return f"{self.top}_hls" if self.control else self.top

    @cached_property
    def interleaved(self) -> "Design":
        """The design as its hardware is built: one stream, in which the channels take turns."""
        if self.plan.channels == 1:
            return self
        return replace(
            self,
            netlist=interleaved_netlist(self.netlist, streams_per_lane(self.plan)),
            plan=interleaved_plan(self.plan),
            sample_rate_hz=self.sample_rate_hz * self.plan.channels,
        )
