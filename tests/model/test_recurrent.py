"""A long stream through a custom cell gives what stepping it gives."""

import pytest
import torch
from torch import nn

from dpdforge.model.recurrent import Recurrent

CELLS = {
    "forgets": lambda: Recurrent(nn.LSTMCell(2, 3)),
    "forgets slowly": lambda: Recurrent(lambda x, h: 0.97 * h + x, 2),
    "never forgets": lambda: Recurrent(lambda x, h: h + 1e-3 * x, 2),
}


@pytest.mark.parametrize("name", CELLS)
def test_a_long_stream(name):
    torch.manual_seed(0)
    layer, x = CELLS[name](), torch.randn(2, 2500, 2)
    stepped = layer(x).detach()
    with torch.no_grad():
        assert (layer._side_by_side(x) is None) == (name == "never forgets")
        assert (layer(x) - stepped).abs().max() < 2e-6 * stepped.abs().max()
