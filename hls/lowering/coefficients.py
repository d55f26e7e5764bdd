"""Gives a Linear's reloadable weights their formats, and their places in the integer graph."""

import math

import numpy as np

from dpdforge.hls import graph as g
from dpdforge.hls.builder import WIDE_OPERAND_BITS
from dpdforge.hls.lowering.context import Context
from dpdforge.hls.lowering.fixed import Fixed
from dpdforge.hls.lowering.sums import Loaded
from dpdforge.hls.netlist import integer
from dpdforge.hls.statistics import Floats

_HEADROOM = 2  # Over the largest trained value, for what adaptation will ask.
_LEAST_BITS = 8
# A bit costs three LUTs, but is given as if it cost less: the next coefficients may be touchier.
_LUTS_PER_BIT = 0.5


def _format(c: Context, largest: float, sensitivity: Floats) -> tuple[int, int]:
    """Return the bits and fraction bits that a group of coefficients shares."""
    whole = 1 + math.floor(math.log2(_HEADROOM * max(largest, 2.0**-20))) + 1
    wanted = c.precision.bits_for(float(sensitivity.mean()) + 1e-30, _LUTS_PER_BIT)
    bits = min(max(whole + round(wanted), _LEAST_BITS), WIDE_OPERAND_BITS)
    return bits, bits - whole


def loaded_rows(c: Context, node: g.Node, op: g.Linear, inputs: list[int]) -> list[Loaded]:
    """`inputs` are the columns that the sums are given."""
    mask, sensitivity = c.reloadable[node], c.sensitivity[node.channels]
    values = np.column_stack([op.weight, op.bias])

    def group(at: list[tuple[int, int]], largest: float, matters: Floats) -> list[Fixed]:
        bits, frac_bits = _format(c, largest, matters) if at else (0, 0)
        made = []
        for row, column in at:
            place = None if column == len(op.x) else column
            c.b.name = f"{node.name}_" + (f"bias_{row}" if place is None else f"w_{row}_{place}")
            word = integer(values[row, column], frac_bits)
            made.append(
                Fixed(c.b.coefficient(node.name, row, place, frac_bits, word, bits), frac_bits)
            )
        return made

    rows, columns = mask[:, :-1].nonzero()
    power = c.statistics.mean[list(op.x)] ** 2
    if op.x:
        power += c.statistics.covariance[node].diagonal()
    at = [*zip(rows.tolist(), columns.tolist(), strict=True)]
    largest = float(abs(values[rows, columns]).max(initial=0))
    weights = dict(zip(at, group(at, largest, sensitivity[rows] * power[columns]), strict=True))
    # A bias may have to make up for a change of the weights, however small it is now.
    biased = mask[:, -1].nonzero()[0].tolist()
    reach = max(abs(op.bias).max(), c.reach[node.channels].max() / 16)
    made = group([(row, len(op.x)) for row in biased], reach, sensitivity[biased])
    biases = dict(zip(biased, made, strict=True))
    loaded = [Loaded({}, largest, biases.get(row)) for row in range(len(op.bias))]
    for (row, column), weight in weights.items():
        loaded[row].weights[inputs.index(column)] = weight
    return loaded
