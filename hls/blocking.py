"""Chooses the stream plan: the warm-up that a model needs, and the blocks and lanes for a rate."""

import math
from dataclasses import dataclass, replace
from itertools import count

import numpy as np
import torch

from dpdforge.hls.budget import Judge
from dpdforge.hls.floats import GraphModule
from dpdforge.hls.golden import to_signal, to_words, windows
from dpdforge.hls.graph import Graph
from dpdforge.hls.lowering.timing import output_extent
from dpdforge.hls.plan import StreamPlan
from dpdforge.hls.statistics import Floats
from dpdforge.hls.stimuli import Stimuli
from dpdforge.hls.thresholds import without_holds
from dpdforge.hls.verilog.scheduler import LEAST_BLOCK_BEATS
from dpdforge.model.errors import TargetError
from dpdforge.model.signals import Signal, from_columns

RATE_MARGIN = 1.01  # Or a backlog never clears.
MOST_WARMUP = 512
MOST_BLOCK = 8192
_BLOCKS_AT_A_TIME = 256  # So that their values stay in the cache.
_BLOCKING_SHARE = 0.4  # Of the error budget. Word lengths get the rest.
# Past so many times its overlap, a block costs more latency than a further lane is worth.
_LONGEST_BLOCK = {True: 8, False: 64}  # By whether there is a feedback loop.


class DoesNotForgetError(TargetError):
    """The model cannot be run in blocks. The message names the signal that shows it."""


@dataclass(frozen=True)
class Planner:
    """Makes plans for one graph and rate. `lanes` and `block` are None unless fixed by hand.

    `samples_per_clock` is that of one channel.
    """

    graph: Graph
    samples_per_clock: float
    lanes: int | None = None
    block: int | None = None
    channels: int = 1

    @property
    def _least_lanes(self) -> float:
        return RATE_MARGIN * self.samples_per_clock * self.channels

    def sequential(self) -> StreamPlan:
        """Return the plan with no blocks: the channels divided evenly among the fewest lanes."""
        lookahead, history = output_extent(self.graph)
        divisors = (n for n in range(1, self.channels) if self.channels % n == 0)
        lanes = next((n for n in divisors if n >= self._least_lanes), self.channels)
        return StreamPlan(lanes, lanes, None, 0, history, lookahead, self.channels)

    @property
    def divides_well(self) -> bool:
        """Whether the sequential plan keeps at least half of its lanes busy."""
        return self.sequential().lanes <= 2 * math.ceil(self._least_lanes)

    def blocked(self, warmup: int) -> StreamPlan:
        """Return the plan with the fewest lanes, and for those the shortest block."""
        plan = replace(self.sequential(), warmup=warmup)
        overlap, needed = plan.lead + plan.lookahead, self._least_lanes
        beat = 2 ** max(0, math.ceil(math.log2(needed / RATE_MARGIN) - 1e-9))
        # The blocks of all channels together are whole beats, so each is whole units.
        unit = beat // math.gcd(beat, self.channels)
        fewest = math.ceil(LEAST_BLOCK_BEATS * beat / self.channels / unit)
        if self.block and (self.block % unit or self.block < fewest * unit):
            nearest = unit * max(fewest, round(self.block / unit))
            raise TargetError(
                f"a block of {self.block} is not {LEAST_BLOCK_BEATS} or more whole beats of "
                f"{beat} samples: give --block {nearest}"
            )
        longest = max(fewest * unit, _LONGEST_BLOCK[bool(self.graph.looped)] * overlap)
        longest = self.block or (MOST_BLOCK if self.lanes else min(longest, MOST_BLOCK))
        for lanes in count(math.floor(needed) + 1):
            units = max(fewest, math.ceil(overlap * needed / (lanes - needed) / unit))
            if units * unit <= longest and lanes >= (self.lanes or 0):
                break
        if self.lanes and lanes != self.lanes:
            raise TargetError(
                f"{self.lanes} lanes cannot keep up with this rate when blocks overlap by "
                f"{overlap} samples: give --lanes {lanes}"
            )
        return replace(plan, lanes=lanes, samples_per_beat=beat, block=self.block or units * unit)


def blocked_floats(
    graph: Graph, plan: StreamPlan, judge: Judge, formats: tuple[int, int]
) -> Signal:
    """Return the calibration output with the plan's blocks and 16-bit ports, but no other error."""
    words = to_words(judge.signal, formats[0])
    samples = torch.from_numpy(windows(plan, words)[..., :2] * np.float32(2.0 ** -formats[0]))
    first, block = (plan.lead, plan.block) if plan.block else (0, len(words))
    parts = map(GraphModule(graph), samples.split(_BLOCKS_AT_A_TIME))
    kept = torch.cat([part[:, first : first + block] for part in parts])
    output = from_columns(kept.reshape(-1, 2).numpy())[: len(words)]
    # Floats take padding for samples, which hardware does not, so the stream's ends are left out.
    for edge in (slice(4 * plan.lead), slice(len(words) - plan.lookahead, None)):
        output[edge] = judge.reference[edge]
    return to_signal(to_words(output, formats[1]), formats[1])


def _cold_start_errors(graph: Graph, stimuli: Stimuli, length: int) -> dict[str, Floats]:
    """Return the error power at each step after a start from zero, against a run from earlier."""
    conditions = stimuli.conditions(2 * length)
    x, run = torch.cat([*conditions.values()]), GraphModule(graph)
    error = (run(x)[:, length:] - run(x[:, length:])).double().square().sum(-1)
    parts = error.split([len(frames) for frames in conditions.values()])
    return {name: part.mean(0).numpy() for name, part in zip(conditions, parts, strict=True)}


def _block_errors(errors: dict[str, Floats], plan: StreamPlan) -> dict[str, float]:
    """Average over a block. Past the measured steps, an error is taken to stay as it last was."""
    assert plan.block
    steps = np.arange(plan.lead, plan.lead + plan.block)
    return {name: float(error.take(steps, mode="clip").mean()) for name, error in errors.items()}


def restart_errors(graph: Graph, plan: StreamPlan, stimuli: Stimuli) -> dict[str, float]:
    """Return the error power that the plan's blocks add to each test signal."""
    length = plan.history + 2 * max(32, plan.warmup)
    return _block_errors(_cold_start_errors(without_holds(graph) or graph, stimuli, length), plan)


def _least_warmup(planner: Planner, stimuli: Stimuli, allowed_power: float) -> int:
    """Return the shortest warm-up that leaves no test signal with more than the whole budget."""
    history, graph = planner.sequential().history, without_holds(planner.graph) or planner.graph
    for most in (32, 128, MOST_WARMUP):
        errors = _cold_start_errors(graph, stimuli, history + 2 * most)
        for warmup in range(most + 1):
            added = _block_errors(errors, replace(planner, lanes=None).blocked(warmup))
            worst = max(added, key=added.__getitem__)
            if added[worst] <= allowed_power:
                return warmup
    raise DoesNotForgetError(worst)


def choose_plan(
    planner: Planner, stimuli: Stimuli, judge: Judge, formats: tuple[int, int], floor: Floats
) -> StreamPlan:
    """Return the blocked plan with the shortest warm-up that the budget allows.

    `floor` is the share of the budget that the 16-bit ports use on their own.
    """
    if not planner.graph.looped:
        return planner.blocked(0)
    warmup = _least_warmup(planner, stimuli, judge.allowed_power)
    while warmup <= MOST_WARMUP:
        plan = planner.blocked(warmup)
        used = judge.used(judge.figures(blocked_floats(planner.graph, plan, judge, formats)))
        if (used - floor <= _BLOCKING_SHARE * (1 - floor)).all():
            return plan
        warmup += max(1, warmup // 12)
    raise DoesNotForgetError("the signal")
