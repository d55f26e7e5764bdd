"""`--reload` and `--channels`, from a model to a checked design."""

import numpy as np
import pytest
import torch

import dpdforge
from dpdforge.hls.coefficients import arrays, decode, encode, trained
from dpdforge.hls.floats import GraphModule
from dpdforge.hls.folder import DesignFolder
from dpdforge.hls.reloadable import reloadable
from dpdforge.hls.trace import trace
from dpdforge.model.errors import InputError, TargetError
from dpdforge.model.loading import load_model
from dpdforge.model.metrics import nmse_db
from dpdforge.model.model import apply
from dpdforge.model.signals import ofdm
from support.modules import Net, seeded

SIGNAL = ofdm(symbols=1, seed=9)[:3000]


def test_what_the_flagship_can_reload():
    graph = trace(load_model("ea_ccf_attgru").module)
    head, whole = (
        {n.name: m.sum() for n, m in reloadable(graph, mode).items()} for mode in ("head", "all")
    )
    assert head == {"out_linear": 2 * (32 + 2 + 1)}
    assert whole.keys() == {"ccf_linear", "gru_input", "gru_recurrent", "gate_linear", "out_linear"}
    assert whole["gru_input"] + whole["gru_recurrent"] + whole["gate_linear"] == 1127 + 159


@pytest.mark.parametrize(("architecture", "mode"), [("ea_ccf_attgru", "all"), ("lstm", "head")])
def test_a_new_bank_does_what_its_weights_do_as_floats(architecture, mode, tmp_path):
    sizes = {"hidden": 2, "channels": 2} if mode == "all" else {"hidden": 2}
    result = dpdforge.compile(
        seeded(architecture, **sizes), tmp_path, reload=mode, sample_rate_hz=1e7
    )
    folder = DesignFolder(tmp_path)
    netlist = folder.design.netlist
    assert result["control"] and result["coefficients"] == len(netlist.coefficients)
    assert np.array_equal(encode(netlist, folder.graph), trained(netlist))

    rng = np.random.default_rng(0)
    steps = [
        rng.integers(-(2**a.bits) // 64, 2**a.bits // 64, len(a.entries)) for a in arrays(netlist)
    ]
    bank = trained(netlist) + np.concatenate(steps)
    wanted = apply(GraphModule(decode(netlist, folder.graph, bank)), SIGNAL)
    assert (
        nmse_db(folder.run(SIGNAL, bank), wanted) < -55 < -35 < nmse_db(folder.run(SIGNAL), wanted)
    )
    with pytest.raises(TargetError, match="its format ends at"):
        encode(netlist, decode(netlist, folder.graph, 8 * trained(netlist)))
    assert dpdforge.simulate(tmp_path, samples=300, simulator="icarus").passed


def test_what_cannot_be_reloaded_is_refused(tmp_path):
    squashed = Net(lambda m, x: torch.tanh(m.out(x)), out=torch.nn.Linear(2, 2))
    with pytest.raises(InputError, match="does not end in a linear layer: try all"):
        dpdforge.compile(squashed, tmp_path, reload="head")
    with pytest.raises(InputError, match="give --backend vitis"):
        dpdforge.compile(squashed, tmp_path, reload="all", backend="hls4ml")


@pytest.mark.parametrize(("channels", "rate_hz", "exact"), [(48, 15e6, True), (3, 122.88e6, False)])
def test_antennas_share_the_lanes(channels, rate_hz, exact, tmp_path):
    result = dpdforge.compile(seeded(hidden=2), tmp_path, channels=channels, sample_rate_hz=rate_hz)
    assert result["lanes"] == 2 and (result["block"] is None) == (result["warmup"] == 0) == exact
    simulated = dpdforge.simulate(tmp_path, samples=1500 // channels, simulator="icarus")
    assert simulated.passed and simulated["error_db"] < -65
    assert rate_hz <= simulated["sustained_rate_hz"] < 2 * rate_hz
