"""A float graph as a torch module in which only some entries learn."""

from collections import defaultdict
from collections.abc import Sequence

import torch
from torch import Tensor, nn

from dpdforge.adapting.tape import Entry, play, record
from dpdforge.hls.graph import Graph


class TrainableGraph(nn.Module):
    """Runs frames, not long streams: it keeps every channel of every sample."""

    def __init__(
        self, graph: Graph, entries: Sequence[Entry], linear_in_weights: bool = False
    ) -> None:
        super().__init__()
        self.has_feedback, self.linear_in_weights = bool(graph.looped), linear_in_weights
        self._tape, factors, places = record(graph, set(entries))
        self._factors = torch.from_numpy(factors)
        self._places = torch.tensor([places[entry] for entry in entries])

        # The optimiser wants each Linear as a matrix. Its cells that are no entry have no effect.
        rows: dict[str, dict[int, int]] = defaultdict(dict)
        columns: dict[str, dict[int | None, int]] = defaultdict(dict)
        for node, row, column in entries:
            rows[node].setdefault(row, len(rows[node]))
            columns[node].setdefault(column, len(columns[node]))
        self.matrices = nn.ParameterList()
        starts = {}
        for node in rows:
            starts[node] = sum(matrix.numel() for matrix in self.matrices)
            self.matrices.append(torch.zeros(len(rows[node]), len(columns[node])))
        self._cells = torch.tensor(
            [starts[n] + rows[n][r] * len(columns[n]) + columns[n][c] for n, r, c in entries]
        )
        self.set_values(self._factors[self._places])

    def values(self) -> Tensor:
        """Return the entries, in the order in which they were given."""
        return nn.utils.parameters_to_vector(self.matrices)[self._cells]

    @torch.no_grad()
    def set_values(self, values: Tensor) -> None:
        flat = nn.utils.parameters_to_vector(self.matrices).index_put((self._cells,), values)
        nn.utils.vector_to_parameters(flat, self.matrices)

    def forward(self, x: Tensor) -> Tensor:
        factors = self._factors.index_put((self._places,), self.values().float())
        return play(self._tape, factors, x.float()).to(x)
