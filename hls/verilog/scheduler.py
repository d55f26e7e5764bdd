"""Sizes the scheduler: the buffers and counters that deal blocks to lanes and collect them."""

import math
from dataclasses import dataclass

from dpdforge.hls.parts import Resources
from dpdforge.hls.pipeline import Pipeline
from dpdforge.hls.plan import StreamPlan

LEAST_BLOCK_BEATS = 4  # The collector takes this long to see that a lane's block has gone.
_CONTROL_CYCLES = 19  # From a beat's arrival to its lane, and from there to the output port.
_IN_FLIGHT = 6  # Beats that may still come after a buffer has said that it is full.


def address_bits(entries: int) -> int:
    return max(1, (entries - 1).bit_length())


@dataclass(frozen=True)
class Blocked:
    """The numbers in the scheduler of a blocked plan. Sizes are in beats unless they say not."""

    block: int
    lead: int
    window: int
    stride: int  # Between a lane's windows in its buffer, where they may overlap.
    gap_blocks: int  # Padding between streams, so that no window holds samples of both.
    first_sample: int  # Of the window's first beat, at which a block starts.
    input_bits: int
    input_limit: int
    output_bits: int
    release_step: int  # From here on, a block is written faster than it can be read.


def blocked(plan: StreamPlan, pipeline: Pipeline) -> Blocked:
    assert plan.block is not None
    beat, depth = plan.samples_per_beat, pipeline.loop_depth
    block, lead, ahead = (math.ceil(n / beat) for n in (plan.block, plan.lead, plan.lookahead))
    window = lead + block + ahead
    stride = min(window, plan.lanes * block)
    # A buffer serves every slot, and the blocks that pass while it hears that one has finished.
    period = min(plan.steps, plan.lanes * block)
    spare_in = 1 + math.ceil(_CONTROL_CYCLES / period)
    spare_out = 1 + math.ceil((pipeline.latency_cycles + _CONTROL_CYCLES) / period)
    input_bits = address_bits((depth + spare_in - 1) * stride + window + _IN_FLIGHT)
    return Blocked(
        block=block,
        lead=lead,
        window=window,
        stride=stride,
        gap_blocks=max(1, math.ceil(max(lead, ahead) / block)),
        first_sample=lead * beat - plan.lead,
        input_bits=input_bits,
        input_limit=2**input_bits - _IN_FLIGHT,
        output_bits=address_bits((depth + spare_out) * block),
        release_step=plan.steps - 1 - (block - 1) // depth,
    )


def queue_bits(plan: StreamPlan, pipeline: Pipeline) -> int:
    """Return the address bits of the output queue, half of which is for results in flight."""
    rounds = pipeline.latency_cycles // pipeline.loop_depth + 1
    in_flight = 0 if plan.block else rounds * (pipeline.most_running + 1) - 1
    return 1 + address_bits(in_flight + _IN_FLIGHT)


def latency_cycles(plan: StreamPlan, pipeline: Pipeline, cycles_per_sample: float) -> float:
    """Estimate the worst delay from a sample's arrival to its result, at an even input rate."""
    if plan.block is None:
        return pipeline.latency_cycles + 4 + plan.lookahead * plan.lanes * cycles_per_sample
    sizes, depth = blocked(plan, pipeline), pipeline.loop_depth
    filling = (sizes.window - sizes.lead - 1) * plan.samples_per_beat * cycles_per_sample
    return filling + (sizes.release_step + 1) * depth + pipeline.latency_cycles + _CONTROL_CYCLES


def resources(plan: StreamPlan, pipeline: Pipeline) -> Resources:
    """Estimate the scheduler, by rules fitted to Yosys's counts for a few plans."""
    beat, latency = plan.samples_per_beat, pipeline.latency_cycles
    if plan.block is None:
        return Resources(lut=55 + 25 * beat, ff=40 + 70 * beat + 2 * latency)
    sizes = blocked(plan, pipeline)
    multiplexers = 32 * beat * math.ceil((plan.lanes - 1) / 3)
    shared = Resources(lut=70 + 21 * beat + multiplexers, ff=60 + 96 * beat)
    counters = sizes.input_bits * (9 + 3 * (pipeline.loop_depth > 3))
    lut = counters + 32 * math.ceil((beat - 1) / 4) + sizes.output_bits * math.ceil(latency / 32)
    blocks = (max(0.5, 2**bits / 1024) for bits in (sizes.input_bits, sizes.output_bits))
    lane = Resources(lut, 20 * sizes.input_bits + 64 * beat + 2 * latency, 0, beat * sum(blocks))
    return shared.plus(lane, plan.lanes)
