"""Lowers a Linear: rounds its weights, prepares its inputs, and builds its sums."""

import math
from collections.abc import Iterable
from dataclasses import replace

import numpy as np

from dpdforge.hls import graph as g
from dpdforge.hls.builder import WIDE_OPERAND_BITS
from dpdforge.hls.lowering import fixed
from dpdforge.hls.lowering.coefficients import loaded_rows
from dpdforge.hls.lowering.context import Context
from dpdforge.hls.lowering.fixed import Fixed
from dpdforge.hls.lowering.products import lower_product
from dpdforge.hls.lowering.sums import Row, build_sums
from dpdforge.hls.lowering.weights import Weights, round_weights


def _inputs(c: Context, node: g.Node, channels: list[int], adders: Iterable[int]) -> list[Fixed]:
    """Read the inputs. For exact sums, all that loses bits is done in a layer of its own."""
    b, exact = c.b, c.precision.exact_sums
    b.layer = f"{node.name}_inputs" if exact else node.name
    inputs = []
    for index, (channel, count) in enumerate(zip(channels, adders, strict=True)):
        b.name = f"{node.name}_input{index}"
        x = c.read(channel, c.lag[node])
        if exact:
            x = fixed.floored(b, x, c.frac_bits(channel))
        x = c.narrowed(x, channel, uses=1.5 * count + 2)
        inputs.append(replace(x, term=b.wire(x.term)) if exact else x)
    b.layer = node.name
    return inputs


def _factor(c: Context, x: Fixed, channel: int) -> Fixed:
    """Fit an input to one DSP slice. It loses its offset, which no constant could take up."""
    x = fixed.limited(c.b, c.whole(x, channel), 2 * c.reach[channel])
    excess = c.b.range_of(x.term).signed_bits - WIDE_OPERAND_BITS
    return replace(fixed.floored(c.b, x, x.frac_bits - excess), offset=0.0)


def lower_linear(c: Context, node: g.Node, op: g.Linear, absorbed: dict[int, int]) -> list[Fixed]:
    """`absorbed` gives the rows that end in a multiplier, and their products."""
    looped = node in c.graph.looped
    mask = c.reloadable.get(node, np.zeros((len(op.bias), len(op.x) + 1), bool))
    used = np.flatnonzero(op.weight.any(0) & ~np.isin(op.x, [*absorbed.values()]))
    weight, channels = (op.weight * ~mask[:, :-1])[:, used], [op.x[column] for column in used]
    weights, bias = Weights(weight, weight), op.bias * ~mask[:, -1]
    if weight.any():
        weights = round_weights(
            weight,
            c.statistics.covariance[node][np.ix_(used, used)],
            c.reach[channels],
            c.sensitivity[node.channels],
            c.precision,
            math.inf if looped else c.precision.dsp_price,  # It would lengthen the loop.
        )
        bias = bias + (weight - sum(weights)) @ c.statistics.mean[channels]

    rows = [
        Row(
            f"{node.name}_{index}",
            float(bias[index]),
            c.precision.bits_for(c.sensitivity[channel]),
            None if channel in absorbed else c.offset_steps(channel),
        )
        for index, channel in enumerate(node.channels)
    ]
    early = [looped and c.graph.owners[channel] not in c.graph.looped for channel in channels]
    loads = mask[:, used].sum(0)
    inputs = _inputs(c, node, channels, np.count_nonzero(weights.added, 0) + loads)
    if node in c.reloadable:
        for index in loads.nonzero()[0]:
            c.b.name = f"{node.name}_input{index}"
            inputs[index] = _factor(c, inputs[index], channels[index])
        loaded = loaded_rows(c, node, op, used.tolist())
        rows = [row._replace(loaded=own) for row, own in zip(rows, loaded, strict=True)]
    results = build_sums(c.b, inputs, early, weights, rows, c.precision.exact_sums)
    for index, channel in enumerate(node.channels):
        if channel in absorbed:
            c.b.name = rows[index].name
            results[index] = lower_product(c, absorbed[channel], results[index], channel)
    return results
