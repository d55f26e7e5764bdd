"""Integer values with a real meaning, and the ways to change their format."""

import math
from dataclasses import dataclass, replace

from dpdforge.hls.builder import NetlistBuilder
from dpdforge.hls.netlist import Term, integer


@dataclass(frozen=True)
class Fixed:
    """The number `term / 2**frac_bits + offset`.

    The offset collects biases and the mean loss of each truncation, so that a whole chain of sums
    needs one constant adder and no rounding logic.
    """

    term: Term
    frac_bits: int
    offset: float = 0.0

    def scaled(self, exponent: int) -> "Fixed":
        """Multiply by `2**exponent`."""
        return Fixed(self.term, self.frac_bits - exponent, math.ldexp(self.offset, exponent))


def aligned(b: NetlistBuilder, x: Fixed, frac_bits: int) -> Term:
    return b.shift(x.term, frac_bits - x.frac_bits)


def floored(b: NetlistBuilder, x: Fixed, frac_bits: int) -> Fixed:
    """Drop the bits beyond `frac_bits`, if there are any."""
    if x.frac_bits <= frac_bits:
        return x
    finest = min(x.frac_bits - max(x.term.shift, 0), x.frac_bits)
    loss = max(0.0, 2.0**-frac_bits - 2.0**-finest) / 2
    return Fixed(aligned(b, x, frac_bits), frac_bits, x.offset + loss)


def plus(b: NetlistBuilder, x: Fixed, y: Fixed, subtract: bool = False) -> Fixed:
    frac_bits = max(x.frac_bits, y.frac_bits)
    total = b.add(aligned(b, x, frac_bits), aligned(b, y, frac_bits), subtract)
    return Fixed(total, frac_bits, x.offset - y.offset if subtract else x.offset + y.offset)


def constant(b: NetlistBuilder, number: float, frac_bits: int) -> Fixed:
    """Return `number` to within `frac_bits`, in as few bits as it needs."""
    word = integer(number, frac_bits)
    zeros = (word & -word).bit_length() - 1 if word else frac_bits
    return Fixed(b.constant(word >> max(zeros, 0)), frac_bits - zeros)


def settled(b: NetlistBuilder, x: Fixed, frac_bits: int) -> Fixed:
    """Add the offset in, to within `frac_bits`."""
    if not integer(x.offset, frac_bits):
        return replace(x, offset=0.0)
    return plus(b, replace(x, offset=0.0), constant(b, x.offset, frac_bits))


def rounded(b: NetlistBuilder, x: Fixed, frac_bits: int) -> Fixed:
    """Return `x` with no offset and at most `frac_bits`."""
    lost = floored(b, x, frac_bits).offset
    x = settled(b, replace(x, offset=lost), max(x.frac_bits, frac_bits))
    return replace(floored(b, x, frac_bits), offset=0.0)


def bits_within(x: Fixed, reach: float) -> int:
    """Return the bits below the sign that `x` needs while its magnitude is under `reach`."""
    return max(
        1, math.ceil(math.log2(reach + abs(x.offset) * (abs(x.offset) > reach / 64)) + x.frac_bits)
    )


def limited(b: NetlistBuilder, x: Fixed, reach: float) -> Fixed:
    """Saturate at `reach`, a power of two."""
    bits = bits_within(x, reach)
    return replace(x, term=b.clamp(x.term, -(1 << bits), (1 << bits) - 1))
