"""Assigns each integer operation to a clock cycle, with the fewest register bits in between.

Between two registers lies one adder, or up to three levels of LUTs. A multiplier has input, M and
P registers, and a block RAM has its output register.
"""

import math
from dataclasses import dataclass

import numpy as np
from scipy.optimize import linprog
from scipy.sparse import coo_array
from scipy.sparse.csgraph import connected_components

from dpdforge.hls.netlist import (
    PORTS,
    Add,
    Clamp,
    Coefficient,
    Constant,
    Delay,
    Lookup,
    Mirror,
    Multiply,
    Netlist,
    Op,
    Range,
    Select,
    Term,
    fields,
)

# Artix-7 logic delays, as Yosys gives them. With a flip-flop's 300 ps, a stage takes 2 ns.
_STAGE_PS, _ADDER_PS, _LUT_PS = 1700, 1400, 500
_MULTIPLIER_SETUP_PS, _BLOCK_RAM_SETUP_PS = 300, 570
_SHORT_ADDER_BITS = 17
_BITS_PER_CYCLE = 2000  # The register bits that a cycle less of latency is worth.


def is_constant(netlist: Netlist, term: Term) -> bool:
    return isinstance(netlist.values[term.value].op, Constant)


def zero_bits(netlist: Netlist, term: Term) -> int:
    """Return how many of a term's lowest bits are always zero."""
    low, high = netlist.range_of(term)
    return (low & -low).bit_length() - 1 if low == high != 0 else max(term.shift, 0)


def joins(netlist: Netlist, op: Op) -> tuple[Term, Term] | None:
    """Return the upper and lower operand of a sum whose operands do not overlap: only wires."""
    if isinstance(op, Add) and not op.subtract:
        for upper, lower in ((op.a, op.b), (op.b, op.a)):
            span = netlist.range_of(lower)
            if not span.signed and span.high < 1 << zero_bits(netlist, upper):
                return upper, lower
    return None


def _at_word_edge(bound: int) -> bool:
    """Whether a comparison with `bound` needs only the bits above it: -2**n, 0 or 2**n - 1."""
    ones = bound if bound >= 0 else ~bound
    return not ones & (ones + 1)


def in_block_ram(netlist: Netlist, op: Op) -> bool:
    return isinstance(op, Lookup) and netlist.tables[op.table].block_ram


def flips_sign(netlist: Netlist, op: Op) -> bool:
    """Whether `op` adds a constant that reaches no lower than the sign bit: only an inverter."""
    if not isinstance(op, Add) or op.subtract or not is_constant(netlist, op.b):
        return False
    span = netlist.range_of(op.a)
    return span.signed and zero_bits(netlist, op.b) >= span.bits - 1


def is_adder(netlist: Netlist, op: Op) -> bool:
    return isinstance(op, Add) and not joins(netlist, op) and not flips_sign(netlist, op)


def compares(netlist: Netlist, op: Clamp) -> bool:
    """Whether a clamp needs a comparator, and not just a look at its operand's upper bits."""
    span = netlist.range_of(op.x)
    low_is_easy = op.low == span.low or (op.low <= 0 and _at_word_edge(op.low))
    high_is_easy = op.high == span.high or (op.high >= 0 and _at_word_edge(op.high))
    return not (low_is_easy and high_is_easy)


def delay_ps(netlist: Netlist, op: Op) -> int:
    """Return the delay of the logic in `op`, which is none for wires and for clocked blocks."""
    match op:
        case Add():
            bits = max(netlist.range_of(term).signed_bits for term in (op.a, op.b))
            return is_adder(netlist, op) * (_ADDER_PS if bits <= _SHORT_ADDER_BITS else _STAGE_PS)
        case Clamp() if compares(netlist, op):
            return _STAGE_PS
        case Clamp():
            excess = netlist.range_of(op.x).bits - Range(op.low, op.high).bits
            return _LUT_PS * (1 + (excess > 3))
        case Mirror() | Select() | Coefficient():
            return _LUT_PS
        case Lookup() if not in_block_ram(netlist, op):
            entries = len(netlist.tables[op.table].entries)
            return _LUT_PS if entries <= 64 else _STAGE_PS
    return 0


def _needs_register(netlist: Netlist) -> list[bool]:
    """Return, for each value, whether its readers have to take it from a register."""
    values = netlist.values
    own = [delay_ps(netlist, value.op) for value in values]
    after = [0] * len(values)  # The longest way from a value through one of its readers.
    for term in netlist.output:
        after[term.value] = _STAGE_PS
    for value in values:
        if isinstance(value.op, Delay):
            after[value.op.x.value] = max(after[value.op.x.value], _STAGE_PS - 2 * _LUT_PS)
    for index in reversed(range(len(values))):
        op = values[index].op
        for name, term in fields(op).items():
            way = _BLOCK_RAM_SETUP_PS if in_block_ram(netlist, op) else own[index] or after[index]
            if isinstance(op, Multiply):
                way = _STAGE_PS if name == "addend" else _MULTIPLIER_SETUP_PS
            after[term.value] = max(after[term.value], way)
    before, registered = [0] * len(values), [False] * len(values)
    for index, value in enumerate(values):
        if isinstance(value.op, Delay):
            before[index] = 2 * _LUT_PS  # At most, and its source may not have been seen yet.
        elif not isinstance(value.op, Multiply) and not in_block_ram(netlist, value.op):
            sources = (before[term.value] for term in fields(value.op).values())
            arrival = own[index] + max(sources, default=0)
            registered[index] = own[index] > 0 and arrival + after[index] > _STAGE_PS
            before[index] = 0 if registered[index] else arrival
    return registered


def _wait(netlist: Netlist, index: int, field: str, sequential: bool) -> tuple[int, int]:
    """Return when an operand is read, relative to its result: in cycles, and in loop depths."""
    op = netlist.values[index].op
    match op:
        case Multiply():
            return (-1 if field == "addend" else -3), 0
        case Delay() if sequential:
            return (-1, 1) if op.x.value >= index else (0, 0)
        case Delay():
            return 0, op.steps
    return -2 * in_block_ram(netlist, op), 0


@dataclass(frozen=True)
class Stages:
    """`stage` is the cycle in which each value exists, counted from the ports.

    Steps of one block are `loop_depth` cycles apart. In a `sequential` lane those of one stream are
    at least that, and each delay holds its value until the next step comes.
    """

    netlist: Netlist
    sequential: bool
    loop_depth: int
    latency_cycles: int
    stage: tuple[int, ...]

    def read_at(self, index: int, field: str) -> int:
        """Return the cycle in which value `index` reads an operand."""
        cycles, depths = _wait(self.netlist, index, field, self.sequential)
        return self.stage[index] + cycles + depths * self.loop_depth


def edges(netlist: Netlist, sequential: bool) -> np.ndarray:
    """Return rows of (source, reader, wait in cycles, wait in loop depths, least registers)."""
    values, registered = netlist.values, _needs_register(netlist)
    found = [
        (term.value, index, *_wait(netlist, index, field, sequential), registered[term.value])
        for index, value in enumerate(values)
        for field, term in fields(value.op).items()
    ]
    found += [(term.value, len(values), 0, 0, registered[term.value]) for term in netlist.output]
    timed = [edge for edge in found if not isinstance(values[edge[0]].op, Constant)]
    return np.array(timed, np.int64).reshape(-1, 5)


def _differences(plus: np.ndarray, minus: np.ndarray, columns: int) -> coo_array:
    rows = np.tile(np.arange(len(plus)), 2)
    signs = np.repeat([1.0, -1.0], len(plus))
    return coo_array((signs, (rows, np.concatenate([plus, minus]))), (len(plus), columns))


def loop_depth(netlist: Netlist, sequential: bool) -> int:
    """Return the least loop depth: that of the cycle with the most stages for each delay on it."""
    return _least_depth(edges(netlist, sequential), len(netlist.values) + 2)


def _least_depth(links: np.ndarray, count: int) -> int:
    reads = coo_array((np.ones(len(links)), (links[:, 0], links[:, 1])), (count, count))
    loop = connected_components(reads, connection="strong")[1]
    source, reader, cycles, depths, least = links[loop[links[:, 0]] == loop[links[:, 1]]].T
    if not len(source):
        return 1
    matrix = _differences(source, reader, count)
    matrix -= coo_array(
        (depths, (np.arange(len(depths)), np.full(len(depths), count - 1))), matrix.shape
    )
    best = linprog(np.eye(1, count, count - 1)[0], matrix, cycles - least, bounds=(0, None))
    return max(1, math.ceil(best.fun - 1e-6))


def assign_stages(netlist: Netlist, sequential: bool) -> Stages:
    """Solve for the stages as a linear programme, whose optimum is known to be whole numbers."""
    links, values = edges(netlist, sequential), netlist.values
    depth = _least_depth(links, len(values) + 2)
    source, reader, cycles, depths, least = links.T
    wait, count = cycles + depths * depth, len(values) + 1
    # After the stages come the cycles of each value's last read: its registers span the two.
    bits = np.array([value.range.bits for value in values] + [0]) * np.isin(range(count), source)
    cost = np.concatenate([-bits, bits])
    cost[count - 1] = _BITS_PER_CYCLE
    matrix = _differences(np.r_[source, reader], np.r_[reader, source + count], 2 * count)
    bounds = [(0, 0)] * PORTS + [(0, None)] * (2 * count - PORTS)
    best = linprog(cost, matrix, np.r_[wait - least, -wait], bounds=bounds, method="highs-ds")
    assert best.success, best.message
    *stage, latency = (round(cycle) for cycle in best.x[:count])
    return Stages(netlist, sequential, depth, latency, tuple(stage))
