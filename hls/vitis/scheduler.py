"""Writes all that surrounds a lane's step: ports, scheduler, test bench and Tcl script."""

import math
from collections.abc import Sequence
from pathlib import Path

from dpdforge.hls.coefficients import bank_bits
from dpdforge.hls.control.guard import bypass_bits
from dpdforge.hls.design import Design
from dpdforge.hls.netlist import STEP
from dpdforge.hls.render import render
from dpdforge.hls.stages import loop_depth
from dpdforge.hls.vitis.banks import bank_ports
from dpdforge.hls.vitis.printer import type_of
from dpdforge.hls.vitis.state import state_of

_FILES = ["top.h", "top.cpp", "timetable.h", "lane.h", "test_bench.cpp", "run_hls.tcl"]


def default_loop_depth(design: Design) -> int:
    """Allow about twice the Verilog's depth: Vitis keeps 27% of the period in hand."""
    netlist, plan = design.interleaved.netlist, design.plan
    depth = 2 * loop_depth(netlist, plan.block is None) - 1
    if plan.block is None:  # The depth is the II, so the rate limits it.
        available = int(design.clock_hz / design.sample_rate_hz / netlist.streams)
        return max(1, min(math.ceil(depth / netlist.streams), available))
    return depth


def write_scheduler(design: Design, folder: Path, lane: str, sources: Sequence[str] = ()) -> None:
    """`lane` is the C++ that defines `lane_step`, and `sources` are any files that it calls."""
    netlist, plan = design.interleaved.netlist, design.interleaved.plan
    depth = default_loop_depth(design)
    fields = {
        "design": design,
        "plan": plan,
        "loop_depth": depth,
        "bank_ports": bank_ports(netlist),
        "bypass_beats": design.control and 2 ** bypass_bits(plan, (depth + 1) // 2),
        "step_range": netlist.range_of(STEP),
        "registers": state_of(netlist).registers,
        "sources": ["top.cpp", "lane.cpp", *sources],
        "type_of": type_of,
    }
    folder.mkdir(parents=True, exist_ok=True)
    (folder / "lane.cpp").write_text(lane)
    for name in _FILES:
        (folder / name).write_text(render(f"vitis/{name}", **fields))
    if design.control:
        widths = {"beat_bits": 32 * plan.samples_per_beat, "bank_bits": bank_bits(netlist)}
        (folder / f"{design.top}_core.v").write_text(render("vitis/core.v", **fields, **widths))
