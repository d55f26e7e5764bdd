"""The integer graph: one step of a lane, as exact operations on scalars.

No operation wraps: each value carries the range that it can reach from any input. Bits are lost
only where the graph says so, in a `Term` that shifts right, a `Clamp` or a `Low`. Only a `Delay`
may read a value that is defined later. The interpreter defines what each operation means.
"""

from __future__ import annotations

import math
from collections.abc import Iterable
from dataclasses import dataclass
from functools import cached_property
from itertools import groupby
from typing import Literal, NamedTuple


class Term(NamedTuple):
    """An operand: `floor(value * 2**shift)`, which costs only wires."""

    value: int
    shift: int = 0


@dataclass(frozen=True)
class Port:
    """What the scheduler gives a lane at each step.

    `i` and `q` are the sample's words, zero outside the stream. `outside` is -1 there and 0 inside.
    `step` counts the earlier steps of this block (or sequential stream), and sticks at the top of
    its range. `bank` is -1 if the sample came while coefficient bank 1 was active, and else 0.

    `valid` and `running` exist only in a pipelined lane that idles between steps. They mark a step,
    and count the steps before it that are still in the feedback loop.
    """

    name: Literal["i", "q", "outside", "step", "bank", "valid", "running"]


@dataclass(frozen=True)
class Constant:
    number: int


@dataclass(frozen=True)
class Coefficient:
    """A word that can be reloaded: that of bank 0 where `bank >= 0`, else that of bank 1.

    It is `2**frac_bits` times the weight at `row` and `column` of the float graph's Linear `node`,
    or the bias if there is no `column`. It may be anything in its range, and starts as `trained`.
    """

    bank: Term
    node: str
    row: int
    column: int | None
    frac_bits: int
    trained: int


@dataclass(frozen=True)
class Wire:
    """`x` under a name of its own, so that bits that were shifted out stay out."""

    x: Term


@dataclass(frozen=True)
class Add:
    """`a + b`, or `a - b`."""

    a: Term
    b: Term
    subtract: bool = False


@dataclass(frozen=True)
class Multiply:
    """`a * b + addend`: one DSP slice, so `a` has at most 25 bits and `b` 18, sign included."""

    a: Term
    b: Term
    addend: Term | None = None


@dataclass(frozen=True)
class Clamp:
    """`min(max(x, low), high)`."""

    x: Term
    low: int
    high: int


@dataclass(frozen=True)
class Low:
    """`x mod 2**bits`."""

    x: Term
    bits: int


@dataclass(frozen=True)
class Mirror:
    """`x` where `test >= 0`, else `x XOR mask` in two's complement: a negation with no carry."""

    test: Term
    x: Term
    mask: int


@dataclass(frozen=True)
class Select:
    """`a` where `test >= 0`, else `b`."""

    test: Term
    a: Term
    b: Term


@dataclass(frozen=True)
class Lookup:
    """`tables[table][x]`. The range of `x` lies within the table."""

    x: Term
    table: int


@dataclass(frozen=True)
class Delay:
    """`x` from `steps` steps ago.

    In the first `steps` steps of a block it may hold anything, even outside its range, so only a
    `Select` reads it, and discards it then.
    """

    x: Term
    steps: int


Source = Port | Constant | Coefficient
Op = Source | Wire | Add | Multiply | Clamp | Low | Mirror | Select | Lookup | Delay


def fields(op: Op) -> dict[str, Term]:
    """Return the operands of `op` by name, in order."""
    return {name: field for name, field in vars(op).items() if isinstance(field, Term)}


def terms(op: Op) -> Iterable[Term]:
    return fields(op).values()


def shifted(number: int, shift: int) -> int:
    """Return `floor(number * 2**shift)`."""
    return number << shift if shift >= 0 else number >> -shift


def integer(number: float, frac_bits: int) -> int:
    """Round half up."""
    return math.floor(math.ldexp(number, frac_bits) + 0.5)


class Range(NamedTuple):
    """The integers from `low` to `high`, both included, and the word that holds them."""

    low: int
    high: int

    @property
    def signed(self) -> bool:
        return self.low < 0

    @property
    def signed_bits(self) -> int:
        return max(self.high, ~self.low).bit_length() + 1

    @property
    def bits(self) -> int:
        """The word's width: two's complement if it is `signed`, else unsigned."""
        return max(1, self.signed_bits - (not self.signed))

    def shifted(self, shift: int) -> Range:
        return Range(shifted(self.low, shift), shifted(self.high, shift)) if shift else self


@dataclass(frozen=True)
class Value:
    """One scalar. Its name is a unique identifier; its layer is named after a float node."""

    op: Op
    range: Range
    name: str
    layer: str


class Table(NamedTuple):
    name: str
    entries: tuple[int, ...]
    block_ram: bool = False  # Else it is built from LUTs.


class Probe(NamedTuple):
    """Where a float channel went: close to `term / 2**frac_bits + offset`, `lag` steps late."""

    channel: int
    term: Term
    frac_bits: int
    lag: int
    offset: float


@dataclass(frozen=True)
class Netlist:
    """Values in evaluation order: the ports, then each layer's values together.

    `output` is the 16-bit I and Q of the sample that came `lookahead` steps ago. It depends on
    `history` samples before that one, and through feedback on all earlier ones. Every delay is a
    multiple of `streams`, so that many streams can take turns, a step each.
    """

    values: tuple[Value, ...]
    tables: tuple[Table, ...]
    output: tuple[Term, Term]
    lookahead: int = 0
    history: int = 0
    probes: tuple[Probe, ...] = ()
    streams: int = 1

    def range_of(self, term: Term) -> Range:
        return self.values[term.value].range.shifted(term.shift)

    @cached_property
    def layers(self) -> dict[str, range]:
        """The values of each layer, ports left out."""
        runs = groupby(range(PORTS, len(self.values)), key=lambda i: self.values[i].layer)
        return {name: range(run[0], run[-1] + 1) for name, run in ((n, [*r]) for n, r in runs)}

    @cached_property
    def coefficients(self) -> tuple[Value, ...]:
        """The values that can be reloaded, in the order in which a bank holds them."""
        return tuple(value for value in self.values if isinstance(value.op, Coefficient))

    def __str__(self) -> str:
        def show(field: object) -> str:
            if not isinstance(field, Term):
                return str(field)
            name = self.values[field.value].name
            return f"{name} * 2**{field.shift}" if field.shift else name

        return "\n".join(
            f"{value.name} in [{value.range.low}, {value.range.high}] = "
            f"{type(value.op).__name__}({', '.join(map(show, vars(value.op).values()))})"
            for value in self.values
        )


WORD = Range(-(2**15), 2**15 - 1)
PORT_VALUES = (
    Value(Port("i"), WORD, "sample_i", "ports"),
    Value(Port("q"), WORD, "sample_q", "ports"),
    Value(Port("outside"), Range(-1, 0), "sample_outside", "ports"),
    Value(Port("step"), Range(0, 1), "sample_step", "ports"),
    Value(Port("bank"), Range(-1, 0), "sample_bank", "ports"),
)
PORTS = len(PORT_VALUES)
BANK_LAYER = "bank"  # It holds the bank that a block runs on. No float node has this name.
SAMPLE_I, SAMPLE_Q, OUTSIDE, STEP, BANK = (Term(index) for index in range(PORTS))
