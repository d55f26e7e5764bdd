"""The Verilog around a core that reloads: its registers, its banks, and the output's guard."""

import math
from collections.abc import Iterator, Mapping
from typing import NamedTuple

from dpdforge.hls.coefficients import Array, arrays, bank_bits
from dpdforge.hls.control import guard, registers
from dpdforge.hls.design import Design
from dpdforge.hls.netlist import Netlist
from dpdforge.hls.parts import Resources
from dpdforge.hls.pipeline import Bits, Pipeline
from dpdforge.hls.plan import StreamPlan
from dpdforge.hls.render import render
from dpdforge.hls.verilog.expressions import literal
from dpdforge.hls.verilog.layers import rom_module

GUARD_CYCLES = 19  # From the core's output to the port.
_PAGE_WORDS = 16
_MODULES = ("page", "banks", "registers", "switch", "limiter", "guard", "controlled")


class _Page(NamedTuple):
    """Words of one array whose numbers differ only in their lowest four bits."""

    array: Array
    first: int
    place: Bits
    trained: list[str]


def _pages(netlist: Netlist) -> Iterator[_Page]:
    for array in arrays(netlist):
        start, word = 0, Bits(array.bits - 1, 0)
        while start < len(array.entries):
            entries = array.entries[
                start : start + _PAGE_WORDS - (array.first + start) % _PAGE_WORDS
            ]
            low = array.low + start * array.bits
            place = Bits(low + len(entries) * array.bits - 1, low)
            yield _Page(
                array, array.first + start, place, [literal(e.trained, word) for e in entries]
            )
            start += len(entries)


def _bypass_bits(plan: StreamPlan, pipeline: Pipeline) -> int:
    return guard.bypass_bits(plan, pipeline.loop_depth, pipeline.latency_cycles)


def modules(design: Design, pipeline: Pipeline, fields: Mapping[str, object]) -> dict[str, str]:
    """Return the text of each module, in compile order. `fields` are those of the core."""
    top, plan, found = design.top, design.interleaved.plan, arrays(design.netlist)
    assert plan.block
    own = {
        "map": registers.register_map(design),
        "arrays": found,
        "pages": [*_pages(design.netlist)],
        "word_bits": max(array.bits for array in found),
        "bypass_bits": _bypass_bits(plan, pipeline),
        "window_beats": math.ceil((plan.lead + plan.block) / plan.samples_per_beat) + 1,
    }
    table = f"{top}_inverse_root_rom"
    return {
        table: rom_module(table, guard.INVERSE_ROOTS, 1),
        **{f"{top}_{name}": render(f"control/{name}.v", **fields, **own) for name in _MODULES},
        top: render("control/top.v", **fields),
    }


def around_hls(design: Design) -> list[str]:
    """Return the files of a design folder that make its top out of the RTL that Vitis exports."""
    shared = ("delay", "queue", "ram", "inverse_root_rom", *_MODULES)
    files = [f"hls/{design.top}_core.v", *(f"rtl/{design.top}_{name}.v" for name in shared)]
    return [*files, f"rtl/{design.top}.v"] if design.control else []


def resources(plan: StreamPlan, pipeline: Pipeline) -> Resources:
    """Estimate all of it, by rules fitted to Yosys's counts."""
    bits, pages = bank_bits(pipeline.netlist), len([*_pages(pipeline.netlist)])
    fifo = max(0.5, 2 ** _bypass_bits(plan, pipeline) / 1024)
    stored = Resources(lut=450 + 0.8 * bits + 60 * pages, ff=600 + 2 * bits + 85 * pages)
    return stored.plus(Resources(lut=230, ff=520, dsp=5, bram36=1 + fifo), plan.samples_per_beat)
