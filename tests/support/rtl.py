"""Writes a design's Verilog, and plays runs through it."""

import subprocess

from dpdforge.hls import verilog
from dpdforge.hls.pipeline import build_pipeline
from dpdforge.sim import tools
from dpdforge.sim.comparison import fault_in
from dpdforge.sim.rtl import Rtl, play


def write_rtl(design, folder):
    pipeline = build_pipeline(design.interleaved.netlist, design.plan.block is None)
    files = verilog.write(design, pipeline, folder)
    return Rtl([folder / name for name in files], design.top), pipeline


def play_exactly(rtl, design, runs, simulator="icarus"):
    played = play(rtl, design, runs, simulator)
    assert [fault_in(design, *pair) for pair in zip(runs, played, strict=True)] == [None] * len(
        runs
    )
    return played


def lint(rtl):
    """Return Verilator's complaints."""
    command = [tools.verilator(), "--lint-only", "-Wall", "--top-module", rtl.top, *rtl.files]
    done = subprocess.run(command, capture_output=True, text=True)
    return done.stderr or (f"status {done.returncode}" if done.returncode else "")
