"""The pipelined lane: which bits of each value are built, and the registers that carry them."""

from collections import defaultdict
from dataclasses import dataclass, field
from typing import NamedTuple

from dpdforge.hls.netlist import (
    Add,
    Clamp,
    Coefficient,
    Constant,
    Delay,
    Lookup,
    Low,
    Multiply,
    Netlist,
    Port,
    Range,
    Term,
    Value,
    fields,
)
from dpdforge.hls.stages import assign_stages, compares, delay_ps, flips_sign, is_adder

# Shorter delays take flip-flops, of which a lane leaves more spare than it does LUTs.
SHORTEST_SHIFT_REGISTER = 6


class Bits(NamedTuple):
    """Bits `high` down to `low` of a word."""

    high: int
    low: int

    @property
    def width(self) -> int:
        return self.high - self.low + 1

    def union(self, other: "Bits") -> "Bits":
        return Bits(max(self.high, other.high), min(self.low, other.low))


class Read(NamedTuple):
    """A term as it is `delay` registers after its value."""

    term: Term
    delay: int


class Register(NamedTuple):
    """A value `delay` cycles late. A shift register of `shifts` stages comes just before it."""

    delay: int
    bits: Bits
    shifts: int


@dataclass
class Cell:
    """One value in hardware. Bits that nothing reads are left out of it and of its registers."""

    value: Value
    stage: int
    bits: Bits
    reads: dict[str, Read] = field(default_factory=dict)
    registers: list[Register] = field(default_factory=list)


@dataclass(frozen=True)
class Pipeline:
    netlist: Netlist
    sequential: bool
    loop_depth: int
    latency_cycles: int
    cells: dict[int, Cell]  # By value, constants left out.
    output: tuple[Read, ...]

    @property
    def most_running(self) -> int:
        return _most_running(self.netlist, self.loop_depth)


def _most_running(netlist: Netlist, loop_depth: int) -> int:
    """Return how many steps of other streams a sequential lane's loop may hold as one enters."""
    return min(netlist.streams, loop_depth) - 1


def source_bits(span: Range, shift: int, wanted: Bits) -> Bits | None:
    """Return the bits of a value in `span` that make up `wanted`, once it has been shifted."""
    top = span.bits - 1
    high, low = wanted.high - shift, wanted.low - shift
    if high < 0 or high < low or (low > top and not span.signed):
        return None
    return Bits(min(high, top), min(max(low, 0), top))


def _wanted(netlist: Netlist, cell: Cell, name: str, term: Term) -> Bits:
    """Return the bits of an operand that the cell's own bits depend on."""
    op, top = cell.value.op, netlist.range_of(term).bits - 1
    if name in ("test", "bank"):
        return Bits(top, top)
    match op:
        case Multiply() | Lookup():
            return Bits(top, 0)
        case Clamp():
            edges = (max(end, ~end).bit_length() for end in (op.low or op.high, op.high))
            lowest = 0 if compares(netlist, op) else min(cell.bits.low, top, *edges)
            return Bits(max(top, cell.bits.high), lowest)
        case Add() if name == "a" and flips_sign(netlist, op):
            return Bits(cell.bits.high, min(cell.bits.low, top))
        case Low():
            return Bits(min(cell.bits.high, op.bits - 1), cell.bits.low)
    return cell.bits


def _registers(needs: dict[int, Bits], after_logic: bool) -> list[Register]:
    """Chain the delays that are read. A flip-flop stands on each side of a shift register."""
    delays = sorted({*needs, *([1] if after_logic and max(needs) else [])} - {0})
    registers: list[Register] = []
    bits = needs[max(needs)]
    for delay, previous in reversed([*zip(delays, [0, *delays], strict=False)]):
        bits = bits.union(needs.get(delay, bits))
        if (between := delay - previous - 1) >= SHORTEST_SHIFT_REGISTER:
            registers.append(Register(delay, bits, between))
        else:
            registers += (Register(each, bits, 0) for each in range(delay, previous, -1))
    return registers[::-1]


def build_pipeline(netlist: Netlist, sequential: bool) -> Pipeline:
    stages, values = assign_stages(netlist, sequential), netlist.values
    needs: dict[int, dict[int, Bits]] = defaultdict(dict)
    # In a sequential lane, these tell each delay when to move on, and which word is its turn.
    valid, running = len(values), len(values) + 1
    most_running = _most_running(netlist, stages.loop_depth)
    extra = {
        valid: Value(Port("valid"), Range(0, 1), "sample_valid", "ports"),
        running: Value(Port("running"), Range(0, most_running), "sample_running", "ports"),
    }

    def read(term: Term, cycle: int, wanted: Bits) -> Read:
        value = values[term.value]
        delay = cycle - stages.stage[term.value]
        bits = source_bits(value.range, term.shift, wanted)
        if bits and not isinstance(value.op, Constant):
            needs[term.value][delay] = bits.union(needs[term.value].get(delay, bits))
        return Read(term, delay)

    def make_cell(index: int, bits: Bits) -> Cell:
        op = values[index].op
        if isinstance(op, Multiply) or is_adder(netlist, op):
            bits = Bits(bits.high, 0)
        elif isinstance(op, Lookup | Port | Coefficient):
            bits = Bits(values[index].range.bits - 1, 0)
        cell = Cell(values[index], stages.stage[index], bits)
        for name, term in fields(op).items():
            wanted = _wanted(netlist, cell, name, term)
            cell.reads[name] = read(term, stages.read_at(index, name), wanted)
        if sequential and isinstance(op, Delay):
            timing = {"enable": (valid, stages.read_at(index, "x"))}
            if most_running and op.x.value >= index:
                timing["running"] = running, cell.stage
            for name, (port, cycle) in timing.items():
                cell.reads[name] = Read(Term(port), cycle)
                needs[port][cycle] = Bits(extra[port].range.bits - 1, 0)
        return cell

    output = tuple(read(term, stages.latency_cycles, Bits(15, 0)) for term in netlist.output)
    # A state's source is met before the state's readers, so all of its bits are kept.
    cells = {
        index: make_cell(index, Bits(value.range.bits - 1, 0))
        for index, value in enumerate(values)
        if isinstance(value.op, Delay) and value.op.x.value >= index
    }
    for index in reversed(range(len(values))):
        if needs[index] and index not in cells:
            used = needs[index].values()
            cells[index] = make_cell(
                index, Bits(max(b.high for b in used), min(b.low for b in used))
            )
    for port, value in extra.items():
        if needs[port]:
            cells[port] = Cell(value, 0, Bits(value.range.bits - 1, 0))
    for index, cell in cells.items():
        if needs[index]:
            cell.registers = _registers(needs[index], delay_ps(netlist, cell.value.op) > 0)
    ordered = dict(sorted(cells.items()))
    return Pipeline(netlist, sequential, stages.loop_depth, stages.latency_cycles, ordered, output)
