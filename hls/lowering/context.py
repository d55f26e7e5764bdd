"""What every node's lowering shares: each channel's format, its readers and its integer value."""

from collections import defaultdict
from dataclasses import replace

from dpdforge.hls import graph as g
from dpdforge.hls.builder import NetlistBuilder
from dpdforge.hls.curves import CURVES
from dpdforge.hls.lowering import fixed
from dpdforge.hls.lowering.fixed import Fixed
from dpdforge.hls.lowering.precision import Precision
from dpdforge.hls.lowering.timing import extents
from dpdforge.hls.reloadable import Masks
from dpdforge.hls.statistics import Floats, Statistics

_LEAST_BITS, _MOST_BITS = 4, 30  # Of a channel's reach.
_MOST_EXCESS_BITS = 8  # Above its reach, that a value may carry before it is saturated.
_STORED_LUTS_PER_BIT = 4  # A product or a state is registered, delayed and added.


def _readers(graph: g.Graph) -> dict[int, list[g.Node | None]]:
    """Return who reads each channel, once for each use. None is the output."""
    readers: dict[int, list[g.Node | None]] = defaultdict(list)
    for channel in graph.output:
        readers[channel].append(None)
    for node in graph.nodes:
        for channel in node.uses:
            readers[channel].append(node)
    return readers


def _sensitivity(graph: g.Graph, statistics: Statistics, precision: Precision) -> Floats:
    """Keep every word to a sane length, and stand in for the lengths that are fixed by hand."""
    least, most = (precision.sensitivity_for(bits) for bits in (_LEAST_BITS, _MOST_BITS))
    squared = statistics.reach**2
    sensitivity: Floats = statistics.sensitivity.clip(least / squared, most / squared)
    for node in graph.nodes:
        if (bits := precision.frac_bits.get(node.name)) is not None:
            sensitivity[node.channels] = precision.sensitivity_for(bits)
    return sensitivity


class Context:
    """`made` holds the channels that have been lowered so far, and `b` their integer graph."""

    def __init__(
        self, graph: g.Graph, statistics: Statistics, precision: Precision, reloadable: Masks
    ) -> None:
        self.reloadable = reloadable
        self.graph, self.statistics, self.precision = graph, statistics, precision
        self.b = NetlistBuilder()
        self.made: dict[int, Fixed] = {}
        self.lag = {node: extent.lag for node, extent in extents(graph).items()}
        self.readers = _readers(graph)
        self.reach = statistics.reach
        self.sensitivity = _sensitivity(graph, statistics, precision)

    def frac_bits(self, channel: int) -> int:
        """Return a channel's format. The source of a state takes the state's."""
        for node in self.readers[channel]:
            if node and node in self.graph.looped and isinstance(node.op, g.Tap):
                channel = node.channels[node.op.x.index(channel)]
                break
        by_hand = self.graph.owners[channel].name in self.precision.frac_bits
        cost = 1 if by_hand else _STORED_LUTS_PER_BIT
        return round(self.precision.bits_for(self.sensitivity[channel], cost))

    def read_only_by(self, channel: int, *kinds: type) -> bool:
        return all(node and isinstance(node.op, kinds) for node in self.readers[channel])

    def offset_steps(self, channel: int) -> float | None:
        """A sum takes any offset. A table expects its argument to lie half a step low."""
        if self.read_only_by(channel, g.Linear):
            return None
        ops = [node.op if node else None for node in self.readers[channel]]
        return 0.5 * all(isinstance(o, g.Function) and not CURVES[o.curve].singular for o in ops)

    def read(self, channel: int, lag: int) -> Fixed:
        """Return a channel's value for the sample that came `lag` steps ago."""
        node, steps, padded = self.graph.owners[channel], 0, False
        if isinstance(op := node.op, g.Tap) and node not in self.graph.looped:
            channel, steps = op.x[channel - node.channels.start], op.delay
            node = self.graph.owners[channel]
            padded = not isinstance(node.op, g.Input)  # The input is zero outside as it is.
            x = self.read(channel, self.lag[node])
        else:
            x = self.made[channel]
        steps += lag - self.lag[node]
        if not steps and not padded:
            return x
        x = self.narrowed(self.whole(x, channel), channel, uses=_MOST_BITS)
        return replace(x, term=self.b.delay(x.term, steps, self.lag[node]))

    def whole(self, x: Fixed, channel: int, spare_bits: int = 4) -> Fixed:
        """Return `x` with no offset, less bits so fine that dropping them needs no rounding."""
        frac_bits = self.frac_bits(channel)
        x = fixed.floored(self.b, fixed.settled(self.b, x, frac_bits), frac_bits + spare_bits)
        return replace(x, offset=0.0)

    def narrowed(self, x: Fixed, channel: int, uses: float) -> Fixed:
        """Saturate `x` at its reach if the adders that this narrows pay for it."""
        bits = self.b.range_of(x.term).signed_bits - 1
        excess = bits - fixed.bits_within(x, self.reach[channel])
        clamp_luts = 1.5 * max(1, min(bits, self.frac_bits(channel) + 2))
        if excess > _MOST_EXCESS_BITS or excess * uses > clamp_luts:
            return fixed.limited(self.b, x, self.reach[channel])
        return x
