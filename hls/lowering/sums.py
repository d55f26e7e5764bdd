"""Builds a matrix from adders and multipliers, each only as wide as it needs to be."""

import math
from collections.abc import Sequence
from dataclasses import replace
from typing import NamedTuple

import numpy as np

from dpdforge.hls.builder import NARROW_OPERAND_BITS, NetlistBuilder
from dpdforge.hls.lowering.fixed import Fixed, aligned, constant, floored, plus
from dpdforge.hls.lowering.sharing import Digit, Sums, share
from dpdforge.hls.lowering.weights import Weights
from dpdforge.hls.netlist import integer

_EXACT = 99  # More fraction bits than any value has.
_SPARE_BITS = 4  # Enough that truncation leaves no offset worth an adder.
_MULTIPLIER_DEPTH = 3
_EARLY = -8
_LEAST_TERMS_A_ROW = 2.5  # For unsigned adders to pay for the constant that they need.


class Loaded(NamedTuple):
    """A row's reloadable weights by input, the largest that its matrix has now, and its bias."""

    weights: dict[int, Fixed]
    largest: float
    bias: Fixed | None


class Row(NamedTuple):
    """One output. `offset_steps` is the offset to leave it with, in its own steps, if any."""

    name: str
    bias: float
    frac_bits: float
    offset_steps: float | None
    loaded: Loaded | None = None


class _Item(NamedTuple):
    """A partial sum, and how many adders deep it is. Negative depths lie before a feedback loop.

    The `anchor` of a sum is positive, and everything else is added to it or taken from it.
    """

    x: Fixed
    sign: int
    depth: int
    anchor: bool = False


class _Adders:
    """With `unsigned` set, operands are offset so that their upper bits are constant.

    An adder then needs LUTs only as far as its narrower operand reaches, where a sign bit would
    have to be extended to the top. The offsets join the bias.
    """

    def __init__(self, b: NetlistBuilder, unsigned: bool) -> None:
        self.b, self.unsigned = b, unsigned

    def size(self, item: _Item) -> float:
        span = self.b.range_of(item.x.term)
        return math.ldexp(span.high - span.low, -item.x.frac_bits)

    def offset_by(self, x: Fixed, steps: int) -> Fixed:
        term = self.b.add(x.term, self.b.constant(steps))
        return Fixed(term, x.frac_bits, x.offset - math.ldexp(steps, -x.frac_bits))

    def operand(self, x: Fixed) -> Fixed:
        span = self.b.range_of(x.term)
        return self.offset_by(x, 1 << span.bits - 1) if self.unsigned and span.signed else x

    def pair(self, *items: _Item) -> _Item:
        def precedence(item: _Item) -> tuple[int, ...]:
            top = self.b.range_of(item.x.term).bits - item.x.frac_bits
            return item.anchor, top * self.unsigned, item.sign

        wide, narrow = sorted(items, key=precedence, reverse=True)
        subtract, span, x = wide.sign != narrow.sign, self.b.range_of(narrow.x.term), narrow.x
        if subtract and self.unsigned and not span.signed and self.size(wide):
            x = self.offset_by(x, -1 << span.bits)
        total = plus(self.b, wide.x, x, subtract)
        return _Item(total, wide.sign, max(wide.depth, narrow.depth) + 1, wide.anchor)

    def tree(self, items: list[_Item], bias: Fixed | None = None) -> _Item:
        """Add in the fewest levels, like sizes together. The bias joins a term that must wait."""
        spare = [] if bias is None else [_Item(bias, 1, _EARLY, anchor=True)]
        while len(items) > 1:
            level = min(item.depth for item in items)
            ready = sorted((item for item in items if item.depth == level), key=self.size)
            items = [item for item in items if item.depth > level]
            items += map(self.pair, ready[0::2], ready[1::2])
            if len(ready) % 2 and spare:
                items.append(self.pair(spare.pop(), ready[-1]))
            elif len(ready) % 2:
                items.append(ready[-1]._replace(depth=level + 1))
        return self.pair(spare[0], items[0]) if spare else items[0]

    def multiply(
        self, source: _Item, weight: float, items: list[_Item], frac_bits: int, shared: bool
    ) -> None:
        """Add a product to `items`. Unless rows share it, its DSP slice also adds one of them."""
        b, exponent = self.b, math.frexp(weight)[1]
        x = floored(b, source.x, frac_bits + exponent + 1)
        latest = source.depth + _MULTIPLIER_DEPTH
        ready = [item for item in items if item.depth <= latest and not shared]
        other = min(ready, key=self.size, default=_Item(Fixed(b.constant(0), 0), 1, 0))
        if ready:
            items.remove(other)
        weight *= source.sign * other.sign
        factor = constant(b, weight, NARROW_OPERAND_BITS - 1 - exponent)
        product_bits = max(x.frac_bits + factor.frac_bits, other.x.frac_bits)
        product = b.multiply(
            aligned(b, x, product_bits - factor.frac_bits),
            factor.term,
            aligned(b, other.x, product_bits),
        )
        total = Fixed(product, product_bits, weight * x.offset + other.x.offset)
        depth = max(source.depth + _MULTIPLIER_DEPTH, other.depth + 1)
        items.append(_Item(self.operand(floored(b, total, frac_bits)), other.sign, depth))

    def load(self, given: list[_Item], row: Loaded, items: list[_Item], frac_bits: int) -> None:
        """Add reloadable terms to `items`. Each DSP slice also adds one that is ready in time."""
        b, exponent = self.b, math.frexp(row.largest)[1]
        if row.bias:
            items.append(_Item(row.bias, 1, _EARLY))
        for column, weight in row.weights.items():
            source = given[column]
            x = replace(floored(b, source.x, frac_bits + exponent + _SPARE_BITS), offset=0.0)
            latest, product_bits = source.depth + _MULTIPLIER_DEPTH, x.frac_bits + weight.frac_bits
            ready = [i for i in items if i.depth <= latest and i.sign > 0]
            other = min(ready, key=self.size, default=_Item(Fixed(b.constant(0), 0), 1, _EARLY))
            if ready:
                items.remove(other)
            addend = floored(b, other.x, product_bits)
            product = b.multiply(x.term, weight.term, aligned(b, addend, product_bits))
            total = floored(b, Fixed(product, product_bits, addend.offset), frac_bits)
            items.append(_Item(self.operand(total), 1, max(latest, other.depth + 1)))

    def finish(self, items: list[_Item], row: Row) -> Fixed:
        """Sum a row, adding in as much of its bias as its readers cannot take as an offset."""
        b, frac_bits = self.b, round(row.frac_bits)
        if not items:
            return constant(b, row.bias, frac_bits + 2)
        wanted = (row.offset_steps or 0) * 2.0 ** -max(item.x.frac_bits for item in items)
        first, *others = sorted(items, key=lambda item: (item.sign, self.size(item)), reverse=True)
        if first.sign > 0:
            total = self.tree([first._replace(anchor=True), *others]).x
            total = replace(total, offset=total.offset + row.bias)
            if row.offset_steps is None:
                return total
            if not integer(total.offset - wanted, frac_bits):
                return replace(total, offset=wanted)
        # The offsets that a tree gathers do not depend on its bias, so a trial shows them.
        gathered = self.tree(items, Fixed(b.constant(0), 0)).x.offset
        bias = constant(b, gathered + row.bias - wanted, frac_bits)
        return replace(self.tree(items, bias).x, offset=wanted)


def _shared_frac_bits(sums: Sums, inputs: int, row_bits: Sequence[float]) -> list[int]:
    """Give each shared sum the precision that all of its uses together call for."""
    power = [0.0] * len(sums.shared)

    def use(digits: list[Digit], amount: float) -> None:
        for digit in digits:
            if digit.source >= inputs:
                power[digit.source - inputs] += amount * 4.0**digit.exponent

    for digits, bits in zip(sums.rows, row_bits, strict=True):
        use(digits, 4.0**bits)
    for index in reversed(range(len(power))):
        use(sums.shared[index], power[index])
    return [round(math.log(amount, 4)) for amount in power]


def build_sums(
    b: NetlistBuilder,
    inputs: Sequence[Fixed],
    early: Sequence[bool],
    weights: Weights,
    rows: Sequence[Row],
    exact: bool,
) -> list[Fixed]:
    """Return `weights @ inputs + bias`. An `early` input is ready before the loop needs it."""
    sums = share(weights.added)
    terms = int(np.count_nonzero(weights.multiplied)) + sum(map(len, (*sums.shared, *sums.rows)))
    adders = _Adders(b, unsigned=not exact and terms > _LEAST_TERMS_A_ROW * len(rows))
    b.name = f"{b.layer}_shared"
    given = [_Item(x, 1, _EARLY * before) for x, before in zip(inputs, early, strict=True)]
    sources = [item._replace(x=adders.operand(item.x)) for item in given]

    def items_of(digits: list[Digit], frac_bits: int) -> list[_Item]:
        used = ((sources[digit.source], digit) for digit in digits)
        return [
            _Item(floored(b, s.x.scaled(d.exponent), frac_bits), s.sign * d.sign, s.depth)
            for s, d in used
        ]

    def is_plain(row: Row, digits: list[Digit]) -> bool:
        """Whether a row is just `a + b`, which truncation would give an offset and its adder."""
        units = all(digit.source < len(inputs) and digit.exponent >= 0 for digit in digits)
        bare = not row.bias and not row.loaded
        return not adders.unsigned and bare and len(digits) == 2 and units

    row_bits = [
        _EXACT if exact else row.frac_bits + _SPARE_BITS * is_plain(row, digits)
        for row, digits in zip(rows, sums.rows, strict=True)
    ]
    for digits, bits in zip(
        sums.shared, _shared_frac_bits(sums, len(inputs), row_bits), strict=True
    ):
        sources.append(adders.tree(items_of(digits, bits)))
    results, mantissas = [], np.frexp(weights.multiplied)[0]
    for row, digits, factors, wanted in zip(
        rows, sums.rows, weights.multiplied, row_bits, strict=True
    ):
        b.name = row.name
        items = items_of(digits, round(wanted))
        for column in factors.nonzero()[0]:
            weight = float(factors[column])
            shared = np.count_nonzero(abs(mantissas[:, column]) == abs(math.frexp(weight)[0])) > 1
            adders.multiply(given[column], weight, items, round(wanted), bool(shared))
        if row.loaded:
            adders.load(given, row.loaded, items, round(wanted))
        results.append(adders.finish(items, row))
    return results
