"""The Vitis HLS back end: a design as C++, with its test bench and its Tcl script."""

from pathlib import Path

from dpdforge.hls.design import Design
from dpdforge.hls.vitis.layers import lane_source
from dpdforge.hls.vitis.scheduler import write_scheduler


def write(design: Design, folder: Path) -> None:
    """Write `folder/hls`."""
    write_scheduler(design, folder / "hls", lane_source(design.interleaved.netlist))
