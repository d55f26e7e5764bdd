"""The Verilog scheduler, around a lane that shows any sample out of place."""

from dataclasses import replace

import pytest

from dpdforge.hls import vitis
from dpdforge.hls.corners import corner_streams
from dpdforge.hls.verilog import latency_cycles
from dpdforge.sim.check import measure_stream, standard_runs
from dpdforge.sim.rtl import Run
from support.cpp import assert_exact
from support.netlists import design_of, random_words, scheduler_netlist
from support.rtl import lint, play_exactly, write_rtl

# Feedback, history, look-ahead; lanes, samples a beat, block, warm-up, channels.
PLANS = {
    "usual": ((True, 2, 0), (2, 2, 24, 3)),
    "blocks about as long as the loop": ((True, 0, 0), (1, 1, 4, 0)),
    "one lane": ((True, 2, 3), (1, 1, 16, 4)),
    "a beat every clock": ((True, 0, 0), (5, 4, 32, 7)),
    "overlap of several blocks": ((True, 9, 7), (7, 2, 8, 6)),
    "eight samples a beat": ((True, 1, 2), (7, 8, 32, 2)),
    "taps only": ((False, 5, 4), (2, 2, 40, 0)),
    "no memory": ((False, 0, 0), (3, 4, 16, 0)),
    "sequential": ((True, 2, 0), (1, 1, None, 0)),
    "sequential with look-ahead": ((True, 3, 5), (1, 1, None, 0)),
    "sequential, a sample a clock": ((False, 2, 1), (1, 1, None, 0)),
    "channels in blocks": ((True, 2, 1), (2, 2, 12, 3, 4)),
    "channels that straddle beats": ((True, 1, 0), (3, 4, 8, 2, 3)),
    "channels that fill the loop": ((True, 2, 1), (3, 3, None, 0, 24)),
    "too few channels to fill it": ((True, 1, 2), (1, 1, None, 0, 3)),
    "a channel to a lane": ((True, 1, 0), (2, 2, None, 0, 2)),
}


@pytest.mark.parametrize("name", PLANS)
def test_plan(name, tmp_path):
    lane, plan = PLANS[name]
    design = design_of(scheduler_netlist(*lane), *plan)
    rtl, pipeline = write_rtl(design, tmp_path)
    if not design.plan.block:
        clocks = max(pipeline.loop_depth, pipeline.netlist.streams)
        design = replace(design, sample_rate_hz=design.clock_hz / clocks / 1.01)
    assert lint(rtl) == ""

    runs = standard_runs(design, pipeline.loop_depth, random_words(4000 if plan[2] else 600))
    measured = measure_stream(design, pipeline.loop_depth, runs, play_exactly(rtl, design, runs))
    assert measured["sustained_rate_hz"] >= design.sample_rate_hz
    assert measured["input_backlog_cycles"] == 0
    estimate = latency_cycles(design, pipeline)
    assert measured["latency_cycles"] == pytest.approx(estimate, abs=pipeline.loop_depth + 2)


@pytest.mark.parametrize("name", [name for name in PLANS if "channel" in name][1:4])
def test_channels_in_the_cpp(name, tmp_path):
    lane, plan = PLANS[name]
    design = design_of(scheduler_netlist(*lane), *plan)
    vitis.write(design, tmp_path)
    assert_exact(design, tmp_path, [*corner_streams(design.plan), random_words(1200)])


def test_a_long_stall_fills_every_buffer_and_loses_nothing(tmp_path):
    design = design_of(scheduler_netlist())
    rtl, _ = write_rtl(design, tmp_path)
    (played,) = play_exactly(rtl, design, [Run("long", [random_words(9000)], stall=0.02)])
    assert (played.arrivals[1:] - played.arrivals[:-1]).max() > 1000
