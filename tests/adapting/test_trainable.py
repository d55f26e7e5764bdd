from dataclasses import replace

import numpy as np
import pytest
import torch

from dpdforge.adapting.tape import Entry
from dpdforge.adapting.trainable import TrainableGraph
from dpdforge.hls import graph as g
from dpdforge.hls.curves import CURVES
from dpdforge.hls.floats import GraphModule

ENTRIES = [Entry("out", 1, 2), Entry("mix", 0, None), Entry("mix", 1, 3), Entry("mix", 0, 1)]


def every_operation(curve):
    """A loop, then a look-ahead. The entry mix[0, 1] is zero, as after pruning."""
    rng, b = np.random.default_rng(0), g.GraphBuilder()
    state = b.state("state", 2)
    weight = rng.normal(size=(2, 4)) * [[1, 0, 0.4, 0.4], [1, 1, 0.4, 0.4]]
    mix = b.add("mix", g.Linear(b.input + state, weight, rng.normal(size=2) / 4))
    held = b.add("held", g.Clamp(mix, -0.5, np.inf))
    b.feed_back(state, b.add("squashed", g.Function(held, "tanh")))
    ahead, behind = b.add("ahead", g.Tap(mix, -2)), b.add("behind", g.Tap(b.input, 3))
    chosen = b.add("chosen", g.Select(behind, ahead, state))
    # Away from zero on both sides, where some curves have a pole.
    apart = b.add("apart", g.Linear(chosen, np.eye(2) / 4, np.array([2.0, -2.0])))
    product = b.add("product", g.Product(b.add("curve", g.Function(apart, curve)), mix))
    out = g.Linear(product + held, rng.normal(size=(2, 4)), np.zeros(2))
    return b.finish(b.add("out", out))


def nudged(graph, entry, step):
    def node_of(node):
        if node.name != entry.node:
            return node
        op = replace(node.op, weight=node.op.weight.copy(), bias=node.op.bias.copy())
        if entry.column is None:
            op.bias[entry.row] += step
        else:
            op.weight[entry.row, entry.column] += step
        return replace(node, op=op)

    return g.Graph(tuple(map(node_of, graph.nodes)), graph.output)


@pytest.mark.parametrize("curve", CURVES)
def test_values_and_gradients_are_those_of_the_graph(curve):
    graph, generator = every_operation(curve), torch.Generator().manual_seed(0)
    x, weights = torch.randn(2, 70, 9, 2, generator=generator) / 2
    module = TrainableGraph(graph, ENTRIES)
    output = module(x)
    assert torch.allclose(output, GraphModule(graph)(x), atol=2e-5)

    def total(graph):
        return (GraphModule(graph)(x.double()) * weights).sum()

    before = module.values().detach()
    (output * weights).sum().backward()
    with torch.no_grad():
        for matrix in module.parameters():
            matrix += matrix.grad
    slopes = [total(nudged(graph, entry, 1e-7)) - total(graph) for entry in ENTRIES]
    assert torch.allclose(module.values() - before, torch.stack(slopes).float() / 1e-7, 1e-3, 1e-3)


def test_values_can_be_set():
    graph, x = every_operation("sigmoid"), torch.ones(1, 9, 2) / 3
    module = TrainableGraph(graph, ENTRIES)
    module.set_values(module.values() + torch.tensor([0, 0, 0, 0.3]))
    assert torch.allclose(module(x), GraphModule(nudged(graph, ENTRIES[3], 0.3))(x), atol=1e-5)
