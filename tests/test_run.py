"""A long signal goes through `dpdforge run` in pieces, and gives what it gives whole."""

import numpy as np
import pytest
import torch

import dpdforge
from dpdforge.hls.golden import golden, golden_pieces, to_signal
from dpdforge.model import model
from dpdforge.model.errors import InputError
from dpdforge.model.readers import lone_signal, read_signal
from dpdforge.model.signals import joined, ofdm, to_columns
from support.modules import Net, seeded
from support.netlists import design_of, random_words, scheduler_netlist

SIGNAL = ofdm(symbols=1)[:3003]
SIGNAL /= abs(SIGNAL).max()


@pytest.fixture(autouse=True)
def short_pieces(monkeypatch):
    for module in ("hls.golden", "model.model", "model.readers.lone_signal"):
        monkeypatch.setattr(f"dpdforge.{module}._PIECE", 1000)
    monkeypatch.setattr(model, "_OVERLAP", 400)


@pytest.mark.parametrize("plan", [(2, 2, 12, 30), (1, 1, None, 0)])
def test_the_bit_exact_model(plan):
    design, words = design_of(scheduler_netlist(lookahead=3), *plan), random_words(3004)
    whole = to_signal(golden(design.netlist, design.plan, words), 14)
    assert np.array_equal(joined(golden_pieces(design, to_signal(words, 14))), whole)


@pytest.mark.parametrize(
    "module",
    [seeded("tcn"), seeded("gru"), Net(lambda _, x: x.cumsum(1)), Net(lambda _, x: x.flip(1))],
)
def test_a_float_model_that_forgets_or_does_not(module, tmp_path):
    np.save(tmp_path / "in.npy", SIGNAL)
    dpdforge.run(module, tmp_path / "in.npy", tmp_path / "out.npy")
    whole = module(torch.tensor(to_columns(SIGNAL), dtype=torch.float32)[None])[0].detach()
    assert np.allclose(to_columns(np.load(tmp_path / "out.npy")), whole, atol=1e-5)


@pytest.mark.parametrize(
    "array",
    [
        SIGNAL,
        SIGNAL[None],
        to_columns(SIGNAL),
        to_columns(SIGNAL).T,
        to_columns(SIGNAL * 2**15).round(),
    ],
)
def test_each_layout_of_a_long_file(array, tmp_path):
    np.save(tmp_path / "in.npy", array)
    opened = lone_signal.open_signal(tmp_path / "in.npy")
    assert not isinstance(opened, np.ndarray)
    pieces = [opened[:2], opened[2:3001], opened[3001:4000]]
    assert np.allclose(joined(pieces), SIGNAL, atol=3e-5)


def test_a_late_nan_is_named_and_the_old_output_is_kept(tmp_path):
    np.save(tmp_path / "out.npy", SIGNAL)
    np.save(tmp_path / "in.npy", np.where(np.arange(3003) == 2900, np.nan, SIGNAL))
    with pytest.raises(InputError, match="sample 2900 "):
        dpdforge.run(seeded(), tmp_path / "in.npy", tmp_path / "out.npy")
    assert np.array_equal(read_signal(tmp_path / "out.npy"), SIGNAL)
    assert len([*tmp_path.iterdir()]) == 2
