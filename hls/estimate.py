"""Estimates a lane's resources from its pipeline, by the rules that Yosys's counts follow."""

import math
from collections import Counter, defaultdict

from dpdforge.hls.netlist import (
    Add,
    Clamp,
    Coefficient,
    Delay,
    Lookup,
    Mirror,
    Multiply,
    Netlist,
    Range,
    Select,
)
from dpdforge.hls.parts import Resources, rom_bram18, rom_luts
from dpdforge.hls.pipeline import Cell, Pipeline
from dpdforge.hls.plan import StreamPlan
from dpdforge.hls.stages import compares, is_adder, is_constant, zero_bits
from dpdforge.hls.verilog import controller, scheduler


def _adder_luts(netlist: Netlist, width: int, op: Add) -> float:
    """One LUT for each bit in which both operands vary, or an inverter for a constant's one."""
    first, second = netlist.range_of(op.a), netlist.range_of(op.b)
    width = min(width, max(first.signed_bits, second.signed_bits) + op.subtract)
    if not second.signed and not op.subtract:
        width = min(width, second.bits)
    elif second.high < 0 and op.subtract:
        width = min(width, second.bits - 1)
    overlap = max(0, width - max(zero_bits(netlist, op.a), zero_bits(netlist, op.b)))
    by_constant = is_constant(netlist, op.b) or (is_constant(netlist, op.a) and not op.subtract)
    return overlap / 2 if by_constant else overlap


def _logic(pipeline: Pipeline, cell: Cell) -> Resources:
    netlist, op, width = pipeline.netlist, cell.value.op, cell.bits.width
    match op:
        case Add() if is_adder(netlist, op):
            return Resources(lut=_adder_luts(netlist, width, op))
        case Multiply():
            # Yosys leaves an UltraScale DSP slice's registers and adder in the fabric.
            factors = [t for t in (op.a, op.b) if not is_constant(netlist, t)]
            added = width - zero_bits(netlist, op.addend) if op.addend else 0
            kept = max([added, *(register.bits.width for register in cell.registers)])
            ff = sum(netlist.range_of(t).bits for t in factors) + 2 * max(kept, min(width, 15))
            share = 0.5 if op.addend and is_constant(netlist, op.addend) else 1
            return Resources(lut=max(added, 0) * share, ff=ff, dsp=1)
        case Clamp():
            return Resources(lut=width * (2 if compares(netlist, op) else 1))
        case Mirror():
            return Resources(lut=0 if op.test.value == op.x.value else width - 1)
        case Coefficient():
            return Resources(lut=width)
        case Select():
            return Resources(lut=0 if is_constant(netlist, op.b) else width)
        case Delay() if pipeline.sequential:
            return (
                Resources(ff=width)
                if op.steps < 3
                else Resources(lut=width * math.ceil(op.steps / 32))
            )
    return Resources()


def estimate_layers(pipeline: Pipeline) -> dict[str, Resources]:
    """Return the resources of each layer of one lane."""
    layers: dict[str, Resources] = defaultdict(Resources)
    lookups: Counter[tuple[str, int]] = Counter()
    for cell in pipeline.cells.values():
        layer, op = cell.value.layer, cell.value.op
        lut = sum(r.bits.width * math.ceil(r.shifts / 32) for r in cell.registers)
        ff = sum(register.bits.width for register in cell.registers)
        layers[layer] = layers[layer].plus(_logic(pipeline, cell)).plus(Resources(lut, ff))
        if isinstance(op, Lookup):
            lookups[layer, op.table] += 1
    for (layer, number), count in lookups.items():
        table = pipeline.netlist.tables[number]
        size, width = len(table.entries), Range(min(table.entries), max(table.entries)).bits
        if table.block_ram:
            cost = Resources(
                ff=count * width, bram36=math.ceil(count / 2) * rom_bram18(size, width) / 2
            )
        else:
            cost = Resources(lut=count * rom_luts(size, width))
        layers[layer] = layers[layer].plus(cost)
    return dict(layers)


def estimate_design(plan: StreamPlan, pipeline: Pipeline) -> Resources:
    """Return the resources of every lane, the scheduler and any register block together."""
    total = scheduler.resources(plan, pipeline)
    if pipeline.netlist.coefficients:
        total = total.plus(controller.resources(plan, pipeline))
    for layer in estimate_layers(pipeline).values():
        total = total.plus(layer, plan.lanes)
    return total
