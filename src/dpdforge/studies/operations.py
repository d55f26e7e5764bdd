"""Tables 1 and 5b: the operations for one sample, counted in the compiler's float graph."""

from collections import Counter, defaultdict

import numpy as np
import torch

from dpdforge.hls.graph import Clamp, Function, Graph, Linear, Product, Select, Tap
from dpdforge.hls.trace import trace
from dpdforge.model.networks import Architecture
from dpdforge.studies.bench import Bench
from dpdforge.studies.charts import by_row
from dpdforge.studies.networks import LSTM, PROPOSED, TCN, VARIANTS
from dpdforge.studies.table import PARAMETERS, Columns, Row, Table

_COLUMNS: Columns = {
    key: (heading, ",.0f")
    for key, heading in {
        "dense_multiplies": "Dense MUL",
        "element_multiplies": "Other MUL",
        "additions": "ADD",
        "sigmoid": "Sigmoid",
        "tanh": "Tanh",
        "roots": "Root",
        "piecewise": "Piecewise",
        "states": "State",
        "buffered": "Buffer",
    }.items()
}
# In the order of the columns. The paper has two kinds of addition, and a graph has one.
_PAPER = [
    (LSTM, (5846, 111, 5846 + 185, 111, 74, 0, 0, 74, 0)),
    (TCN, (5796, 4, 4966 + 3, 0, 0, 1, 1035, 0, 12_420)),
    (PROPOSED, (5764, 134, 5764 + 165, 96, 32, 1, 16, 32, 0)),
    (VARIANTS[0], (5732, 130, 5732 + 162, 96, 32, 0, 16)),
    (VARIANTS[1], (4548, 134, 4548 + 165, 96, 32, 1, 0)),
    (VARIANTS[2], (4740, 102, 4740 + 165, 64, 32, 1, 16)),
    (VARIANTS[3], (5760, 132, 5760 + 163, 96, 32, 1, 16)),
    (VARIANTS[4], (5956, 134, 5956 + 181, 96, 32, 1, 16)),
]


def count(graph: Graph) -> dict[str, int]:
    """A weight of zero, or of a signed power of two, is wiring and not a multiplication."""
    found: Counter[str] = Counter()
    delays: dict[int, set[int]] = defaultdict(lambda: {0})
    for node in graph.nodes:
        size = len(node.channels)
        match op := node.op:
            case Linear():
                weights = op.weight[op.weight != 0]
                kind = "dense_multiplies" if op.parameters else "element_multiplies"
                found[kind] += (abs(np.frexp(weights)[0]) != 0.5).sum()
                terms = np.count_nonzero(op.weight, axis=1) + (op.bias != 0)
                found["additions"] += np.maximum(terms - 1, 0).sum()
            case Product():
                found["element_multiplies"] += size
            case Function():
                found["roots" if op.curve in ("sqrt", "rsqrt") else op.curve] += size
            case Clamp() | Select():
                found["piecewise"] += size
            case Tap() if node in graph.looped:
                found["states"] += size
            case Tap():
                for channel in op.x:
                    delays[channel].add(op.delay)
    found["buffered"] = sum(max(taps) - min(taps) for taps in delays.values())
    return {key: int(found[key]) for key in _COLUMNS}


def _counted(network: Architecture) -> dict[str, int]:
    with torch.random.fork_rng(devices=[]):
        torch.manual_seed(0)
        module = network.build()
        for weight in module.parameters():  # Zeros and ones that it starts with would fold away.
            torch.nn.init.uniform_(weight, -0.2, 0.2)
    parameters = sum(weight.numel() for weight in module.parameters())
    return {"parameters": parameters} | count(trace(module))


def run(bench: Bench) -> Table:
    rows = []
    for entry, reported in _PAPER:
        paper = dict(
            zip(PARAMETERS | _COLUMNS, (entry.paper["parameters"], *reported), strict=False)
        )
        rows.append(Row(entry.label, paper).add(_counted(entry.network)))
    return Table(
        "Operations for one sample (tables 1 and 5b)",
        "Counted in the traced and simplified graph, with random weights. A root is a square root "
        "or its reciprocal, and a piecewise function is a LeakyReLU or a Hardswish's clamp.",
        PARAMETERS | _COLUMNS,
        rows,
        [by_row("dense_multiplies"), by_row("element_multiplies")],
    )
