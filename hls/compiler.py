"""The compiler's passes, in order: from a model to a pipelined integer design."""

import logging
import math
import re
import zlib
from dataclasses import dataclass, replace

import numpy as np
import torch
from threadpoolctl import threadpool_limits

from dpdforge.hls.blocking import (
    MOST_WARMUP,
    RATE_MARGIN,
    DoesNotForgetError,
    Planner,
    blocked_floats,
    choose_plan,
)
from dpdforge.hls.budget import Budget, Judge, as_options
from dpdforge.hls.design import Design
from dpdforge.hls.estimate import estimate_design
from dpdforge.hls.floats import GraphModule
from dpdforge.hls.golden import golden, to_signal, to_words
from dpdforge.hls.graph import Graph
from dpdforge.hls.interleaving import interleaved_netlist, interleaved_plan, streams_per_lane
from dpdforge.hls.lowering import Precision, lower
from dpdforge.hls.parts import Resources, capacity
from dpdforge.hls.pipeline import Pipeline, build_pipeline
from dpdforge.hls.plan import StreamPlan
from dpdforge.hls.reloadable import reloadable
from dpdforge.hls.request import Request
from dpdforge.hls.search import LEAST_BRAM18_PRICE, LEAST_DSP_PRICE, Trial, search
from dpdforge.hls.stages import loop_depth
from dpdforge.hls.statistics import measure
from dpdforge.hls.stimuli import Stimuli
from dpdforge.hls.thresholds import without_holds
from dpdforge.hls.trace import trace
from dpdforge.model.errors import InputError, TargetError
from dpdforge.model.metrics import nmse_db
from dpdforge.model.model import Model, apply
from dpdforge.model.setting import Setting
from dpdforge.model.signals import Signal

log = logging.getLogger(__name__)

_SAMPLES_THROUGH_TWIN, _SAMPLES_ALONE = 98_304, 16_384
_BELOW_THRESHOLDS_DB = 6  # So that the default budget is half of their own error.
_SHARES_PER_CHANNEL = 100  # A first guess at how many shares the error budget is cut into.


@dataclass(frozen=True)
class Compiled:
    """A design, and what the compiler estimated and measured on the way to it."""

    design: Design
    pipeline: Pipeline
    graph: Graph
    resources: Resources
    budget: Budget
    figures: dict[str, float]  # On the calibration signal, under the names of the budget's limits.
    output_peak: float  # The float model's largest magnitude on that signal.

    @property
    def within_budget(self) -> bool:
        return all(self.figures[name] <= limit for name, limit in self.budget.limits.items())


def _frac_bits(signal: Signal) -> int:
    """Return a port's format: 14 for signals of about unit peak, and less for larger ones."""
    peak = max(abs(signal.real).max(), abs(signal.imag).max(), 1.0)
    return 14 - max(0, math.ceil(math.log2(peak / 1.75)))


def _judge(model: Model, setting: Setting, budget: Budget) -> Judge:
    """Run the float model on the calibration signal."""
    most, symbol = _SAMPLES_ALONE, setting.spec.symbol_samples
    if setting.twin:
        most = symbol * max(1, _SAMPLES_THROUGH_TWIN // symbol)
    elif budget.aclr_loss_db or budget.nmse_loss_db:
        raise InputError(f"{model.name} has no twin to measure a loss through: give --twin")
    signal = setting.signal("validation")[:most]
    reference = apply(model.module, signal)
    if not np.isfinite(reference).all() or not reference.any():
        raise InputError(
            f"{model.name} gives no usable output on a signal of unit peak: retrain it"
        )
    return Judge(setting, signal, reference)


class _Compiler:
    def __init__(self, model: Model, setting: Setting, request: Request) -> None:
        self.name, self.request = model.name, request
        self.graph = trace(model.module)
        self.reloadable = reloadable(self.graph, request.reload)
        self.judge = judge = _judge(model, setting, request.budget)
        self.formats = (
            request.frac_bits.get("input") or _frac_bits(judge.signal),
            request.frac_bits.get("output") or _frac_bits(judge.reference),
        )
        self.ports = self._between_ports(model)
        floor = self.ports
        if unheld := without_holds(self.graph):
            own_db = nmse_db(
                judge.reference[:4096], apply(GraphModule(unheld), judge.signal[:4096])
            )
            floor = floor | {"error_db": max(floor["error_db"], own_db - _BELOW_THRESHOLDS_DB)}
        judge.set_budget(request.budget, floor)
        self.stimuli = Stimuli(judge.signal, self.formats[0])
        self.statistics = measure(self.graph, self.stimuli)
        samples_per_clock = request.sample_rate_hz / request.clock_hz
        self.planner = Planner(
            self.graph, samples_per_clock, request.lanes, request.block, request.channels
        )
        noise = judge.allowed_power / (_SHARES_PER_CHANNEL * len(self.graph.owners) + 2000)
        exact_sums = request.backend == "hls4ml"
        self.start = Precision(
            noise, LEAST_DSP_PRICE, LEAST_BRAM18_PRICE, self._by_hand(), exact_sums
        )

    def _between_ports(self, model: Model) -> dict[str, float]:
        """Return what the float model loses when its input and output are 16-bit words."""
        given, wanted = self.formats
        output = apply(model.module, to_signal(to_words(self.judge.signal, given), given))
        return self.judge.figures(to_signal(to_words(output, wanted), wanted))

    def _by_hand(self) -> dict[str, int]:
        given, names = self.request.frac_bits, [node.name for node in self.graph.nodes[1:]]
        if unknown := given.keys() - {"all", "input", "output", *names}:
            raise InputError(
                f"{self.name} has no node {min(unknown)}: name input, output or one of "
                + ", ".join(names)
            )
        return {name: bits for name in names if (bits := given.get(name, given.get("all")))}

    def _most_exact_rate(self, depth: int) -> float:
        return self.request.clock_hz / depth / RATE_MARGIN

    def size(self, plan: StreamPlan) -> Trial:
        """Choose the word lengths and the mapping for `plan`."""
        judge, words = self.judge, to_words(self.judge.signal, self.formats[0])

        def attempt(precision: Precision) -> Trial:
            netlist = lower(self.graph, self.statistics, precision, *self.formats, self.reloadable)
            output = to_signal(golden(netlist, replace(plan, channels=1), words), self.formats[1])
            lane = interleaved_netlist(netlist, streams_per_lane(plan))
            pipeline = build_pipeline(lane, plan.block is None)
            resources = estimate_design(interleaved_plan(plan), pipeline)
            return Trial(precision, netlist, pipeline, resources, judge.figures(output))

        if "all" in self.request.frac_bits:
            return attempt(self.start)
        floor = self.ports
        if plan.block and self.graph.looped:
            floor = judge.figures(blocked_floats(self.graph, plan, judge, self.formats))
        log.info("Choosing word lengths")
        available = capacity(self.request.part)
        return search(attempt, self.start, judge, judge.used(floor), available, self.request.caps)

    def run(self) -> tuple[StreamPlan, Trial]:
        """Take the stream in order if the loop is fast enough for that, and else in blocks."""
        request, planner, floor = self.request, self.planner, self.judge.used(self.ports)
        if floor.max() >= 1:
            raise TargetError(
                f"rounding to 16-bit ports alone takes {self.name} past its error budget: "
                f"give {as_options(self.judge.budget, self.ports)} or more"
            )
        # New coefficients must start from a block's warm-up, or they would meet the old state.
        may_be_exact = planner.divides_well and not request.plan_by_hand and not self.reloadable
        if may_be_exact and request.sample_rate_hz <= self._most_exact_rate(1):
            first = lower(self.graph, self.statistics, self.start, *self.formats)
            if request.sample_rate_hz <= self._most_exact_rate(max(1, loop_depth(first, True) - 3)):
                trial = self.size(planner.sequential())
                if request.sample_rate_hz <= self._most_exact_rate(trial.pipeline.loop_depth):
                    return planner.sequential(), trial
        if request.warmup is not None:
            plan = planner.blocked(request.warmup)
            return plan, self.size(plan)
        try:
            log.info("Measuring how long %s takes to forget", self.name)
            plan = choose_plan(planner, self.stimuli, self.judge, self.formats, floor)
        except DoesNotForgetError as error:
            depth = self.size(planner.sequential()).pipeline.loop_depth
            rate = math.floor(self._most_exact_rate(depth) / 1e4) / 100
            raise TargetError(
                f"{self.name} does not forget its state within {MOST_WARMUP} samples on {error}, "
                f"so it cannot run in blocks. As one exact stream it reaches {rate:g} MS/s at "
                f"this clock: give --rate {rate:g}e6" + " with no --reload" * bool(self.reloadable)
            ) from None
        return plan, self.size(plan)


def _top_name(name: str) -> str:
    """Return an identifier that no language takes for a keyword."""
    words = re.findall(r"[a-z0-9]+", name.lower())
    return "_".join(["dpd", *(words[1:] if words[:1] == ["dpd"] else words)])[:40].rstrip("_")


def compile_model(model: Model, setting: Setting, request: Request) -> Compiled:
    """Raises TargetError if the budget is out of reach, unless choices made by hand are why."""
    # Threads only slow arrays this small, and their number would change the rounding.
    with torch.no_grad(), threadpool_limits(1):
        compiler = _Compiler(model, setting, request)
        plan, trial = compiler.run()
    design = Design(
        _top_name(model.name),
        trial.netlist,
        plan,
        request.sample_rate_hz,
        request.clock_hz,
        request.part,
        *compiler.formats,
        zlib.crc32(f"{trial.netlist} {trial.netlist.tables} {plan} {compiler.formats}".encode()),
    )
    compiled = Compiled(
        design,
        trial.pipeline,
        compiler.graph,
        trial.resources,
        compiler.judge.budget,
        trial.figures,
        float(abs(compiler.judge.reference).max()),
    )
    if not compiled.within_budget and not request.plan_by_hand and not request.frac_bits:
        raise TargetError(
            f"no word lengths bring {model.name} within its error budget: "
            f"give {as_options(compiled.budget, trial.figures)}"
        )
    return compiled
