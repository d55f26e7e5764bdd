"""Lowers the nodes of a float graph in order, and closes its feedback loops."""

import math
from dataclasses import replace

import numpy as np

from dpdforge.hls import graph as g
from dpdforge.hls.curves import CURVES
from dpdforge.hls.lowering import fixed
from dpdforge.hls.lowering.activations import build_activation
from dpdforge.hls.lowering.context import Context
from dpdforge.hls.lowering.fixed import Fixed
from dpdforge.hls.lowering.linear import lower_linear
from dpdforge.hls.lowering.octaves import build_octaves
from dpdforge.hls.lowering.precision import Precision
from dpdforge.hls.lowering.products import absorbed_products, lower_product
from dpdforge.hls.lowering.tables import Need, table_groups
from dpdforge.hls.lowering.timing import output_extent
from dpdforge.hls.netlist import BANK_LAYER, SAMPLE_I, SAMPLE_Q, Netlist, Probe, Range, integer
from dpdforge.hls.reloadable import Masks
from dpdforge.hls.statistics import Shape, Statistics

_FAR = 1e9  # Beyond any value, in place of a bound that is infinite.


def _function(c: Context, node: g.Node, op: g.Function) -> dict[int, Fixed]:
    arguments = []
    for index, channel in enumerate(op.x):
        c.b.name = f"{node.name}_{index}"
        x = c.read(channel, c.lag[node])
        expected = (c.offset_steps(channel) or 0) * 2.0**-x.frac_bits * bool(x.offset)
        x = replace(x, offset=x.offset - expected)
        arguments.append(fixed.settled(c.b, x, c.frac_bits(channel)))
    curve, reach = CURVES[op.curve], c.reach[list(op.x)]
    build = build_octaves if curve.singular else build_activation
    sensitivity, shapes = c.sensitivity[node.channels], c.statistics.shape[node]
    results: dict[int, Fixed] = {}
    for group in table_groups(sensitivity * shapes[:, 0] * reach**2):
        channels = [node.channels[index] for index in group]
        need = Need(
            c.precision,
            len(group),
            float(sensitivity[group].mean()),
            Shape(*np.average(shapes[group], 0, sensitivity[group])),
            by_hand=node.name in c.precision.frac_bits,
            looped=node in c.graph.looped,
            feeds_multipliers=all(c.read_only_by(channel, g.Product) for channel in channels),
        )
        named = {f"{node.name}_{index}": arguments[index] for index in group}
        results |= zip(channels, build(c.b, curve, named, reach[group].max(), need), strict=True)
    return dict(sorted(results.items()))


def _channel(c: Context, node: g.Node, index: int) -> Fixed:
    """Lower one channel of a node whose channels have nothing in common."""
    b, channel = c.b, node.channels[index]
    b.name = f"{node.name}_{index}"

    def operand(channels: g.Channels) -> Fixed:
        return c.whole(c.read(channels[index], c.lag[node]), channels[index])

    match op := node.op:
        case g.Product():
            return lower_product(c, channel, Fixed(b.constant(0), 0), channel)
        case g.Clamp():
            x, ends = operand(op.x), (op.low, op.high)
            exact = (fixed.constant(b, e, c.frac_bits(channel)) for e in ends if math.isfinite(e))
            bits = max(each.frac_bits for each in (x, *exact))
            low, high = (integer(min(max(end, -_FAR), _FAR), bits) for end in ends)
            return Fixed(b.clamp(fixed.aligned(b, x, bits), low, high), bits)
        case g.Select():
            test, x, y = map(operand, (op.test, op.a, op.b))
            bits = max(x.frac_bits, y.frac_bits)
            branches = (fixed.aligned(b, branch, bits) for branch in (x, y))
            return Fixed(b.select(test.term, *branches), bits)
        case g.Tap():
            bits = c.frac_bits(op.x[index])
            top = 1 << max(1, round(math.log2(c.reach[op.x[index]])) + bits)
            return Fixed(b.state(Range(-top, top - 1), op.delay, c.lag[node]), bits)
    raise AssertionError(node.name)


def _node(c: Context, node: g.Node, absorbed: dict[int, int]) -> dict[int, Fixed]:
    c.b.layer = c.b.name = node.name
    match op := node.op:
        case g.Linear():
            return dict(zip(node.channels, lower_linear(c, node, op, absorbed), strict=True))
        case g.Function():
            return _function(c, node, op)
        case g.Tap() if node not in c.graph.looped:
            return {}  # Each reader takes the sample that it needs from the tap's source.
    later = set(absorbed.values())
    return {ch: _channel(c, node, n) for n, ch in enumerate(node.channels) if ch not in later}


def _feed_back(c: Context, node: g.Node, op: g.Tap) -> None:
    c.b.layer = f"{node.name}_update"
    for index, source in enumerate(op.x):
        c.b.name = f"{node.name}_next_{index}"
        state = c.made[node.channels[index]]
        x = fixed.rounded(c.b, c.read(source, c.lag[node]), state.frac_bits)
        c.b.feed_back(state.term, fixed.aligned(c.b, x, state.frac_bits))


def lower(
    graph: g.Graph,
    statistics: Statistics,
    precision: Precision,
    input_frac_bits: int,
    output_frac_bits: int,
    reloadable: Masks | None = None,
) -> Netlist:
    c = Context(graph, statistics, precision, reloadable or {})
    if reloadable:
        c.b.layer = BANK_LAYER
        c.b.block_bank()
    c.made = {0: Fixed(SAMPLE_I, input_frac_bits), 1: Fixed(SAMPLE_Q, input_frac_bits)}
    absorbed = absorbed_products(c)
    for group in graph.components[1:]:
        for node in group:
            c.made |= _node(c, node, absorbed)
        for node in group:
            if node in graph.looped and isinstance(node.op, g.Tap):
                _feed_back(c, node, node.op)

    c.b.layer = c.b.name = "output_words"
    lag, history = output_extent(graph)
    words = [fixed.rounded(c.b, c.read(channel, lag), output_frac_bits) for channel in graph.output]
    probes = [
        Probe(channel, x.term, x.frac_bits, c.lag[graph.owners[channel]], x.offset)
        for channel, x in c.made.items()
    ]
    output = [fixed.aligned(c.b, word, output_frac_bits) for word in words]
    return c.b.finish(output, lag, history, probes)
