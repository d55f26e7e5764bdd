"""The float graph: one time step of a network, as vector operations on numbered channels.

Every node defines the next few channels. An operand is any tuple of channels, so slicing and
concatenation need no node. Only a `Tap` reaches across time, and only a tap into the past may read
a channel that is defined later: that is a state.
"""

from __future__ import annotations

from collections.abc import Iterable
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any

import networkx as nx
import numpy as np
from numpy.typing import NDArray

Channels = tuple[int, ...]


@dataclass(frozen=True, eq=False)
class Input:
    """The sample: I, then Q."""


@dataclass(frozen=True, eq=False)
class Linear:
    """`weight @ x + bias`; a constant if `x` is empty. `parameters` are its names in torch."""

    x: Channels
    weight: NDArray[np.float64]
    bias: NDArray[np.float64]
    parameters: tuple[str, ...] = ()


@dataclass(frozen=True, eq=False)
class Product:
    """`a * b`, channel by channel."""

    a: Channels
    b: Channels


@dataclass(frozen=True, eq=False)
class Function:
    """A smooth function of each channel: `curve` is a key of `curves.CURVES`."""

    x: Channels
    curve: str


@dataclass(frozen=True, eq=False)
class Clamp:
    """`min(max(x, low), high)`. Either bound may be infinite."""

    x: Channels
    low: float
    high: float


@dataclass(frozen=True, eq=False)
class Select:
    """`a` where `test >= 0`, else `b`."""

    test: Channels
    a: Channels
    b: Channels


@dataclass(frozen=True, eq=False)
class Tap:
    """`x` from `delay` samples ago, and zero outside the stream. A negative delay looks ahead."""

    x: Channels
    delay: int


Op = Input | Linear | Product | Function | Clamp | Select | Tap


def operands(op: Op) -> dict[str, Channels]:
    """Return the fields of `op` that hold channels."""
    return {name: getattr(op, name) for name in ("test", "x", "a", "b") if hasattr(op, name)}


def width(op: Op) -> int:
    """Return how many channels `op` defines."""
    match op:
        case Input():
            return 2
        case Linear():
            return len(op.bias)
    return len(next(iter(operands(op).values())))


@dataclass(frozen=True, eq=False)
class Node:
    """An operation under a unique name that is an identifier in C++ and Verilog."""

    name: str
    op: Op
    channels: range

    @property
    def reads(self) -> Channels:
        return tuple(channel for operand in operands(self.op).values() for channel in operand)

    @property
    def uses(self) -> Channels:
        """What it reads, once for each use: a Linear uses a channel for each weight on it."""
        if isinstance(self.op, Linear):
            return tuple(self.op.x[column] for column in self.op.weight.nonzero()[1])
        return self.reads


@dataclass(frozen=True, eq=False)
class Graph:
    """Nodes in evaluation order, the input first, and the channels of the output's I and Q."""

    nodes: tuple[Node, ...]
    output: Channels

    @cached_property
    def owners(self) -> tuple[Node, ...]:
        """The node that defines each channel."""
        return tuple(node for node in self.nodes for _ in node.channels)

    @cached_property
    def components(self) -> tuple[tuple[Node, ...], ...]:
        """The nodes in groups that read only earlier groups: one node, or one feedback loop."""
        edges = nx.DiGraph()
        edges.add_nodes_from(self.nodes)
        edges.add_edges_from((self.owners[c], node) for node in self.nodes for c in node.reads)
        condensed = nx.condensation(edges)
        groups = {
            key: tuple(sorted(members, key=lambda node: node.channels.start))
            for key, members in condensed.nodes(data="members")
        }
        order = nx.lexicographical_topological_sort(
            condensed, key=lambda key: groups[key][0].channels.start
        )
        return tuple(groups[key] for key in order)

    @cached_property
    def looped(self) -> frozenset[Node]:
        """The nodes that lie on a feedback loop."""
        return frozenset(
            node
            for group in self.components
            for node in group
            if len(group) > 1 or any(channel in node.channels for channel in node.reads)
        )

    def __str__(self) -> str:
        def show(value: Any) -> str:
            return f"[{np.count_nonzero(value)} non-zero]" if np.ndim(value) else str(value)

        def sources(channels: Channels) -> str:
            return "+".join(dict.fromkeys(self.owners[channel].name for channel in channels))

        lines = []
        for node in self.nodes:
            reads = operands(node.op)
            fields = (
                f"{key}={sources(value) if key in reads else show(value)}"
                for key, value in vars(node.op).items()
                if key != "parameters"
            )
            kind = type(node.op).__name__
            lines.append(f"{node.name}[{len(node.channels)}] = {kind}({', '.join(fields)})")
        return "\n".join([*lines, f"output = {sources(self.output)}"])


class GraphBuilder:
    """Appends nodes, and verifies the result."""

    def __init__(self) -> None:
        self.nodes: list[Node] = [Node("sample", Input(), range(2))]
        self.input: Channels = (0, 1)

    def add(self, name: str, op: Op) -> Channels:
        """Append `op` under `name`, numbered if that is taken, and return its channels."""
        taken = {node.name for node in self.nodes}
        names = (name, *(f"{name}{n}" for n in range(2, len(taken) + 2)))
        first = self.nodes[-1].channels.stop
        channels = range(first, first + width(op))
        self.nodes.append(Node(next(n for n in names if n not in taken), op, channels))
        return tuple(channels)

    def state(self, name: str, size: int) -> Channels:
        """Append a state, whose next value `feed_back` gives once it exists."""
        return self.add(name, Tap((-1,) * size, 1))

    def feed_back(self, state: Channels, following: Channels) -> None:
        index = next(i for i, node in enumerate(self.nodes) if node.channels.start == state[0])
        self.nodes[index] = replace(self.nodes[index], op=Tap(following, 1))

    def finish(self, output: Iterable[int]) -> Graph:
        graph = Graph(tuple(self.nodes), tuple(output))
        verify(graph)
        return graph


def verify(graph: Graph) -> None:
    """Assert the rules in this module's description. A failure is a fault in the compiler."""
    count = len(graph.owners)
    assert len(graph.output) == 2 and all(0 <= channel < count for channel in graph.output)
    for node in graph.nodes:
        op = node.op
        assert node.name.isidentifier() and node.name.isascii(), node.name
        limit = count if isinstance(op, Tap) and op.delay > 0 else node.channels.start
        assert all(0 <= channel < limit for channel in node.reads), node.name
        if isinstance(op, Linear):
            assert op.weight.shape == (len(node.channels), len(op.x)), node.name
        else:
            assert all(len(x) == len(node.channels) for x in operands(op).values()), node.name
        if isinstance(op, Tap):
            assert op.delay > 0 or (op.delay < 0 and node not in graph.looped), node.name
