"""Converts between a float graph's reloadable weights and the words of a coefficient bank."""

from dataclasses import replace
from itertools import groupby
from typing import NamedTuple

import numpy as np

from dpdforge.hls.graph import Graph, Linear
from dpdforge.hls.interpreter import Bank
from dpdforge.hls.netlist import Coefficient, Netlist, integer
from dpdforge.model.errors import TargetError


class Array(NamedTuple):
    """The weights or the biases of one Linear: words of one format, side by side in a bank."""

    name: str
    entries: tuple[Coefficient, ...]
    bits: int
    first: int  # Its first word's number in the bank.
    low: int  # And that word's lowest bit, when the bank is packed into one vector.

    @property
    def frac_bits(self) -> int:
        return self.entries[0].frac_bits

    @property
    def high(self) -> int:
        return self.low + self.bits * len(self.entries) - 1


def arrays(netlist: Netlist) -> list[Array]:
    found: list[Array] = []
    ops = [(v.op, v.range.bits) for v in netlist.coefficients if isinstance(v.op, Coefficient)]
    first = low = 0
    for (node, bias), run in groupby(ops, lambda pair: (pair[0].node, pair[0].column is None)):
        entries, (bits, *_) = zip(*run, strict=True)
        found.append(Array(f"{node}_{'bias' if bias else 'weight'}", entries, bits, first, low))
        first, low = first + len(entries), found[-1].high + 1
    return found


def bank_bits(netlist: Netlist) -> int:
    return sum(value.range.bits for value in netlist.coefficients)


def trained(netlist: Netlist) -> Bank:
    return np.array([op.trained for array in arrays(netlist) for op in array.entries], np.int64)


def _linears(graph: Graph) -> dict[str, Linear]:
    return {node.name: node.op for node in graph.nodes if isinstance(node.op, Linear)}


def encode(netlist: Netlist, graph: Graph) -> Bank:
    """Return the bank for the weights in `graph`. Raises TargetError if one of them overflows."""
    linears, words = _linears(graph), []
    for array in arrays(netlist):
        limit = 2.0 ** (array.bits - 1 - array.frac_bits)
        for op in array.entries:
            linear = linears[op.node]
            value = linear.bias[op.row] if op.column is None else linear.weight[op.row, op.column]
            if not -limit <= value + 2.0 ** -(op.frac_bits + 1) < limit:
                raise TargetError(
                    f"{array.name} needs {value:.4g} in row {op.row}, and its format ends at "
                    f"{limit:g}: compile a design for this amplifier"
                )
            words.append(integer(value, op.frac_bits))
    return np.array(words, np.int64)


def decode(netlist: Netlist, graph: Graph, bank: Bank) -> Graph:
    """Return `graph` with the weights that `bank` holds."""
    linears = {
        name: replace(op, weight=op.weight.copy(), bias=op.bias.copy())
        for name, op in _linears(graph).items()
    }
    entries = (op for array in arrays(netlist) for op in array.entries)
    for op, word in zip(entries, bank, strict=True):
        if op.column is None:
            linears[op.node].bias[op.row] = word * 2.0**-op.frac_bits
        else:
            linears[op.node].weight[op.row, op.column] = word * 2.0**-op.frac_bits
    nodes = (replace(node, op=linears.get(node.name, node.op)) for node in graph.nodes)
    return Graph(tuple(nodes), graph.output)
