"""Lowers products to DSP slices, whose own adders take the sum and the rounding that follow."""

from dataclasses import replace

import numpy as np

from dpdforge.hls import graph as g
from dpdforge.hls.builder import NARROW_OPERAND_BITS, WIDE_OPERAND_BITS
from dpdforge.hls.lowering import fixed
from dpdforge.hls.lowering.context import Context
from dpdforge.hls.lowering.fixed import Fixed

_MOST_FACTOR_BITS = 28  # So that a sum of products still fits the interpreter's words.


def absorbed_products(c: Context) -> dict[int, int]:
    """Map rows of Linears to a product that takes the rest of the row as its addend.

    Both are channels. The row is the product's only reader, and does not scale it.
    """
    absorbed, looped = {}, c.graph.looped
    for channel, owner in enumerate(c.graph.owners):
        match owner.op, c.readers[channel]:
            case g.Product(), [g.Node(op=g.Linear() as op) as node]:
                at = np.flatnonzero(np.equal(op.x, channel))
                column = op.weight[:, at].sum(1)
                loaded = node in c.reloadable and c.reloadable[node][:, at].any()
                if column.sum() == 1 and not loaded and (node in looped) == (owner in looped):
                    absorbed[node.channels[column.argmax()]] = channel
    return absorbed


def _factors(c: Context, product: int, lag: int) -> list[Fixed]:
    """Return a product's operands, cut down to one DSP slice as far as that is harmless."""
    owner = c.graph.owners[product]
    pair = [side[product - owner.channels.start] for side in g.operands(owner.op).values()]
    factors = [c.whole(c.read(channel, lag), channel) for channel in pair]

    def bits(n: int) -> int:
        return c.b.range_of(factors[n].term).signed_bits

    limits = NARROW_OPERAND_BITS, WIDE_OPERAND_BITS
    for n, most in zip(sorted(range(2), key=bits), limits, strict=True):
        if bits(n) > most:
            factors[n] = c.whole(factors[n], pair[n], spare_bits=2)
        if bits(n) > most:
            x = fixed.limited(c.b, factors[n], c.reach[pair[n]])
            excess = c.b.range_of(x.term).signed_bits - _MOST_FACTOR_BITS
            factors[n] = replace(fixed.floored(c.b, x, x.frac_bits - excess), offset=0.0)
    return factors


def lower_product(c: Context, product: int, addend: Fixed, result: int) -> Fixed:
    """Return the channel `product` plus `addend`, in the form that the readers of `result` need."""
    b = c.b
    first, second = _factors(c, product, c.lag[c.graph.owners[result]])
    exact_bits, frac_bits = first.frac_bits + second.frac_bits, c.frac_bits(result)
    addend = fixed.floored(b, addend, max(exact_bits, frac_bits))
    if addend.frac_bits > exact_bits:
        return fixed.plus(b, Fixed(b.multiply(first.term, second.term), exact_bits), addend)
    if c.read_only_by(result, g.Linear):
        frac_bits = exact_bits
    elif c.read_only_by(result, g.Linear, g.Function) or exact_bits <= frac_bits:
        addend, frac_bits = fixed.settled(b, addend, min(exact_bits, frac_bits)), exact_bits
    else:
        half = 2.0 ** -(frac_bits + 1)
        addend = fixed.settled(b, replace(addend, offset=addend.offset + half), frac_bits + 1)
    total = b.multiply(first.term, second.term, fixed.aligned(b, addend, exact_bits))
    return Fixed(b.shift(total, frac_bits - exact_bits), frac_bits, addend.offset)
