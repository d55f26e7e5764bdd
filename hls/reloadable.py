"""Chooses the weights and biases of a float graph that a running design can reload."""

from collections import Counter

import numpy as np
from numpy.typing import NDArray

from dpdforge.hls.control.registers import MOST_COEFFICIENTS
from dpdforge.hls.graph import Graph, Linear, Node, Product
from dpdforge.model.errors import InputError

MODES = ("none", "head", "all")
# For each Linear that has any: true at each reloadable weight, with the bias as a last column.
Masks = dict[Node, NDArray[np.bool_]]


def _blank(op: Linear) -> NDArray[np.bool_]:
    return np.zeros((len(op.bias), len(op.x) + 1), bool)


def _head(graph: Graph) -> Masks:
    """The sums that make the output. I and Q get the same inputs, so they can turn its phase."""

    def is_sum(channel: int) -> bool:
        owner = graph.owners[channel]
        return isinstance(owner.op, Linear) and owner not in graph.looped

    masks: Masks = {}
    waiting = [*graph.output] if all(map(is_sum, graph.output)) else []
    while waiting:
        node = graph.owners[channel := waiting.pop()]
        op = node.op
        assert isinstance(op, Linear)
        row = masks.setdefault(node, _blank(op))[channel - node.channels.start]
        rows = op.weight if len(op.bias) <= 2 else op.weight[[channel - node.channels.start]]
        row[:-1], row[-1] = rows.any(0), True
        for column in np.flatnonzero(row[:-1]):
            source = op.x[column]
            # A term that is itself one half of an I and Q pair is reloaded where it is made.
            if is_sum(source) and len(graph.owners[source].channels) == 2:
                row[column] = False
                waiting.append(source)
    return masks


def _trained(graph: Graph) -> Masks:
    """Every entry that is not zero, but for the ones that only join two parts of one sum."""
    uses = Counter(graph.output)
    for node in graph.nodes:
        uses.update(node.uses)
    masks: Masks = {}
    for node in graph.nodes:
        if isinstance(op := node.op, Linear) and op.parameters:
            part = [uses[c] == 1 and isinstance(graph.owners[c].op, Linear | Product) for c in op.x]
            joins = (abs(op.weight) == 1) & np.array(part, bool)
            masks[node] = np.column_stack([(op.weight != 0) & ~joins, op.bias != 0])
    return masks


def reloadable(graph: Graph, mode: str) -> Masks:
    masks = {} if mode == "none" else _head(graph)
    if mode == "all":
        masks |= {node: mask | masks.get(node, False) for node, mask in _trained(graph).items()}
    count = sum(int(mask.sum()) for mask in masks.values())
    if mode != "none" and not count:
        lacks = "does not end in a linear layer" if mode == "head" else "has no trained weights"
        other = "all" if mode == "head" else "none"
        raise InputError(f"--reload {mode} finds nothing, as the model {lacks}: try {other}")
    if count > MOST_COEFFICIENTS:
        raise InputError(
            f"--reload {mode} would give {count:,} coefficients, and the limit is "
            f"{MOST_COEFFICIENTS:,}: prune the model, or give --reload head"
        )
    return {node: mask for node, mask in masks.items() if mask.any()}
