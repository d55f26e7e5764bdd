"""Describes a compiled design as plain data, for `design.json`."""

from collections import defaultdict
from dataclasses import asdict
from typing import Any

from dpdforge.hls.compiler import Compiled
from dpdforge.hls.estimate import estimate_layers
from dpdforge.hls.manifest import FORMAT
from dpdforge.hls.netlist import Add, Delay, Multiply, Netlist
from dpdforge.hls.parts import Resources, capacity
from dpdforge.hls.pipeline import Pipeline
from dpdforge.hls.stages import edges, in_block_ram
from dpdforge.hls.verilog import latency_cycles


def _counts(resources: Resources) -> dict[str, float]:
    return {name: n if name == "bram36" else round(n) for name, n in resources._asdict().items()}


def _operation(netlist: Netlist, index: int) -> str:
    op = netlist.values[index].op
    if isinstance(op, Add) and op.subtract:
        return "add"
    return "block RAM" if in_block_ram(netlist, op) else type(op).__name__.lower()


def _loop(pipeline: Pipeline) -> list[dict[str, Any]]:
    """Return the longest way from a state back to itself, as the cycles of each operation."""
    netlist = pipeline.netlist
    states = {
        index: value.op.x.value
        for index, value in enumerate(netlist.values)
        if isinstance(value.op, Delay) and value.op.x.value >= index
    }
    forward = [
        edge for edge in edges(netlist, pipeline.sequential).tolist() if edge[1] not in states
    ]
    longest: list[int] = []
    for state, source in states.items():
        ways: dict[int, list[int]] = {state: []}  # For each value, who takes each cycle up to it.
        for giver, reader, wait, _, least in forward:
            if giver in ways:
                way = ways[giver] + [giver] * least + [reader] * -wait
                ways[reader] = max(ways.get(reader, way), way, key=len)
        longest = max(longest, ways.get(source, []), key=len)
    runs: dict[tuple[str, str], int] = defaultdict(int)
    for index in longest:
        runs[netlist.values[index].layer, _operation(netlist, index)] += 1
    if states and pipeline.loop_depth > len(longest):
        runs["state", "register"] = pipeline.loop_depth - len(longest)
    return [{"layer": layer, "operation": op, "cycles": n} for (layer, op), n in runs.items()]


def _word_lengths(compiled: Compiled) -> dict[str, dict[str, list[int]]]:
    """Return the least and the most bits that are built for any channel of each node."""
    netlist, cells = compiled.design.netlist, compiled.pipeline.cells
    found: dict[str, list[tuple[int, int]]] = defaultdict(list)
    for probe in netlist.probes:
        if cell := cells.get(probe.term.value):
            stored = cell.registers[0].bits if cell.registers else cell.bits
            if isinstance(cell.value.op, Multiply) and not cell.registers:
                stored = stored._replace(low=max(0, -probe.term.shift))
            frac_bits = probe.frac_bits - probe.term.shift - stored.low
            found[compiled.graph.owners[probe.channel].name].append((stored.width, frac_bits))
    return {
        name: {
            key: [min(n), max(n)]
            for key, n in zip(("bits", "frac_bits"), zip(*words, strict=True), strict=True)
        }
        for name, words in found.items()
    }


def describe(compiled: Compiled) -> dict[str, Any]:
    design, pipeline, plan = compiled.design, compiled.pipeline, compiled.design.plan
    cycles = latency_cycles(design, pipeline)
    layers = {name: _counts(used) for name, used in estimate_layers(pipeline).items()}
    return {
        "format": FORMAT,
        "top": design.top,
        "sample_rate_hz": design.sample_rate_hz,
        "clock_hz": design.clock_hz,
        "part": design.part,
        "samples_per_beat": plan.samples_per_beat,
        "input_frac_bits": design.input_frac_bits,
        "output_frac_bits": design.output_frac_bits,
        "lanes": plan.lanes,
        # With no feedback the blocks are only a way to deal out the work, and change no result.
        "block": plan.block if compiled.graph.looped else None,
        "warmup": plan.warmup,
        "channels": plan.channels,
        "control": design.control,
        "coefficients": len(design.netlist.coefficients),
        "identifier": design.identifier,
        "plan": asdict(plan),
        "loop_depth": pipeline.loop_depth,
        "lane_latency_cycles": pipeline.latency_cycles,
        "loop": _loop(pipeline),
        "word_lengths": _word_lengths(compiled),
        "budget": compiled.budget.limits,
        "calibration": compiled.figures,
        "estimate": {
            "latency_us": cycles / design.clock_hz * 1e6,
            "total": _counts(compiled.resources),
            "available": _counts(capacity(design.part)),
            "lane_layers": layers,
        },
    }
