"""Prints the integer graph's values as C++, in terms of the functions in `operations.h`."""

from collections.abc import Callable, Iterable, Mapping
from typing import NamedTuple, assert_never

from dpdforge.hls.netlist import (
    Add,
    Clamp,
    Coefficient,
    Constant,
    Delay,
    Lookup,
    Low,
    Mirror,
    Multiply,
    Netlist,
    Port,
    Range,
    Select,
    Term,
    Value,
    Wire,
)
from dpdforge.hls.render import render


class Variable(NamedTuple):
    type: str
    name: str
    initial: str


def type_of(span: Range) -> str:
    return f"ap_{'int' if span.signed else 'uint'}<{span.bits}>"


def name_of(value: Value) -> str:
    """A bare word may be a keyword, a macro or one of the operations."""
    return value.name if "_" in value.name else f"{value.name}_"


def is_computed(value: Value) -> bool:
    """Ports and delays are given to a step, and constants are printed where they are used."""
    return not isinstance(value.op, Port | Delay | Constant)


class Printer:
    """`locate` gives the expression that holds a value, in the scope that is being printed.

    `members` gives where each coefficient lies in a bank.
    """

    def __init__(
        self,
        netlist: Netlist,
        locate: Callable[[int], str],
        members: Mapping[Coefficient, str] | None = None,
    ) -> None:
        self._netlist, self._locate, self._members = netlist, locate, members or {}

    def term(self, term: Term) -> str:
        if isinstance(self._netlist.values[term.value].op, Constant):
            return str(self._netlist.range_of(term).low)
        text = self._locate(term.value)
        if term.shift > 0:
            return f"shl({text}, {term.shift})"
        return f"shr({text}, {min(-term.shift, 63)})" if term.shift else text

    def variables(self, indices: Iterable[int]) -> list[Variable]:
        values = (self._netlist.values[index] for index in indices)
        return [Variable(type_of(v.range), name_of(v), self._expression(v)) for v in values]

    def _call(self, function: str, *arguments: Term | int) -> str:
        printed = (self.term(x) if isinstance(x, Term) else str(x) for x in arguments)
        return f"{function}({', '.join(printed)})"

    def _expression(self, value: Value) -> str:
        match op := value.op:
            case Coefficient(bank):
                words = (f"banks[{n}].{self._members[op]}" for n in range(2))
                return f"select({self.term(bank)}, {', '.join(words)})"
            case Wire(x):
                return self.term(x)
            case Add(a, b, subtract):
                return self._call("sub" if subtract else "add", a, b)
            case Multiply(a, b, addend):
                return (
                    self._call("mul", a, b) if addend is None else self._call("mac", a, b, addend)
                )
            case Clamp(x, low, high):
                return self._call("clamp", x, low, high)
            case Low(x, bits):
                return self._call("low", x, bits)
            case Mirror(test, x, mask):
                return self._call("mirror", test, x, mask)
            case Select(test, a, b):
                return self._call("select", test, a, b)
            case Lookup(x, table):
                return self._call(f"{self._netlist.tables[table].name}_lookup", x)
            case Port() | Delay() | Constant():
                raise AssertionError(f"{value.name} is not computed")
            case _:
                assert_never(op)


def operations_source(netlist: Netlist) -> str:
    """Return the functions that printed values call: the operations, and one for each table."""
    tables = []
    for table in netlist.tables:
        bits = Range(min(table.entries), max(table.entries)).signed_bits
        word_bits = next(width for width in (8, 16, 32, 64) if bits <= width)
        tables.append((table, word_bits, Range(0, len(table.entries) - 1).bits))
    return render("vitis/operations", tables=tables)
