"""`dpdforge hls`, `run` and `eval`, on small models."""

import re

import numpy as np
import pytest
import torch
from torch import nn

import dpdforge
from dpdforge.hls.folder import DesignFolder
from dpdforge.hls.golden import golden
from dpdforge.hls.vectors import read_vectors
from dpdforge.model.errors import InputError, TargetError
from dpdforge.model.loading import load_model
from dpdforge.model.metrics import nmse_db
from dpdforge.model.model import apply
from dpdforge.model.recurrent import Recurrent
from dpdforge.model.signals import ofdm
from dpdforge.sim.csim import run_cpp
from support.commands import command
from support.modules import Net, seeded


@pytest.fixture(scope="module")
def small(tmp_path_factory):
    path = tmp_path_factory.mktemp("weights") / "small.pt"
    torch.save(seeded(hidden=2).state_dict(), path)
    return path


@pytest.mark.parametrize(
    ("hidden", "rate_hz", "clock_hz", "lanes", "beat"),
    [(8, 1966.08e6, 491.52e6, 5, 4), (16, 983.04e6, 400e6, 3, 4), (24, 10e6, 400e6, 1, 1)],
)
def test_other_sizes_and_rates(hidden, rate_hz, clock_hz, lanes, beat, tmp_path):
    module = seeded("ea_ccf_attgru", hidden=hidden)
    result = dpdforge.compile(module, tmp_path, sample_rate_hz=rate_hz, clock_hz=clock_hz)
    assert result.passed and (result["lanes"], result["samples_per_beat"]) == (lanes, beat)
    assert (result["block"] is None) == (rate_hz == 10e6)

    unseen = ofdm(symbols=1, seed=9)[:4000]
    assert nmse_db(DesignFolder(tmp_path).run(unseen), apply(module, unseen)) < -69
    given, expected = (
        read_vectors(tmp_path / f"vectors/{name}.txt") for name in ("input", "expected")
    )
    assert np.array_equal(
        np.concatenate(run_cpp(tmp_path, given).streams), np.concatenate(expected)
    )


def test_a_looser_budget_is_smaller(small, tmp_path):
    tight, loose = (dpdforge.compile(small, tmp_path, error_db=limit) for limit in (-72, -45))
    assert loose["calibration"]["error_db"] <= -45 and tight["calibration"]["error_db"] <= -72
    assert loose["estimate"]["total"]["lut"] < 0.8 * tight["estimate"]["total"]["lut"]


def test_an_unreachable_budget_names_one_that_works(small, tmp_path):
    with pytest.raises(TargetError, match="16-bit ports") as refusal:
        dpdforge.compile(small, tmp_path / "design", error_db=-110)
    assert not list(tmp_path.iterdir())
    nearest = float(re.search(r"--error (\S+)", str(refusal.value))[1])
    assert dpdforge.compile(small, tmp_path, error_db=nearest).passed


def test_choices_by_hand(small, tmp_path, capsys):
    options = ["--block", 32, "--warmup", 2, "--frac-bits", 6, "--frac-bits", "rnn_state=9"]
    status, said = command(capsys, "hls", small, "--out", tmp_path, *options)
    assert (status, said["within_budget"], said["block"], said["warmup"]) == (1, False, 32, 2)
    assert said["word_lengths"]["rnn_state"]["frac_bits"] == [9, 9]
    assert (tmp_path / "design.json").exists()


def test_caps_move_tables_out_of_block_ram(small, tmp_path):
    free = dpdforge.compile(small, tmp_path, error_db=-60)["estimate"]
    scheduler = free["total"]["bram36"] - 2 * sum(x["bram36"] for x in free["lane_layers"].values())
    capped = dpdforge.compile(small, tmp_path, error_db=-60, max_bram36=scheduler, max_dsp=8)
    assert capped.passed and capped["estimate"]["total"]["dsp"] <= 8 < free["total"]["dsp"]


def test_too_large_is_written_with_what_would_fit(small, tmp_path):
    result = dpdforge.compile(small, tmp_path, sample_rate_hz=3e9, max_dsp=16, error_db=-50)
    assert not result.passed and not result["fits"] and (tmp_path / "design.json").exists()
    rate = float(re.search(r"--rate (\S+)", result.summary)[1])
    assert dpdforge.compile(small, tmp_path, sample_rate_hz=rate, max_dsp=16, error_db=-50).passed


class Integrator(nn.Module):
    def forward(self, x, state):
        return 0.999 * state + 0.02 * x


def test_a_model_that_does_not_forget_gets_the_rate_that_it_can_have(tmp_path):
    module = Recurrent(Integrator(), 2)
    with pytest.raises(TargetError, match="does not forget") as refusal:
        dpdforge.compile(module, tmp_path)
    rate = float(re.search(r"--rate (\S+)", str(refusal.value))[1])
    result = dpdforge.compile(module, tmp_path, sample_rate_hz=rate)
    assert result.passed and result["block"] is None
    assert rate > 0.98 * 400e6 / result["loop_depth"]
    assert dpdforge.simulate(tmp_path, samples=300, simulator="icarus").passed


@pytest.mark.parametrize(
    ("options", "message"),
    [
        (["--rate", "0"], "the rate in Hz is 0"),
        (["--rate", "nan"], "the rate in Hz is nan"),
        (["--rate", "1e12"], "the rate in Hz is 1e+12"),
        (["--clock", "400"], "the clock in Hz is 400"),
        (["--part", "xczu48dr-$(rm)"], "is unknown"),
        (["--warmup", "100000"], "the warm-up is 100000"),
        (["--frac-bits", "nothing=9"], "has no node nothing"),
        (["--aclr-loss", "1"], "give --twin"),
        (["--twin", "ea_ccf_attgru"], "is a predistorter"),
        (["--data", "missing.csv"], "missing.csv"),
    ],
)
def test_bad_options(small, tmp_path, capsys, options, message):
    status, said = command(capsys, "hls", small, "--out", tmp_path / "design", *options)
    assert status == 2 and message in said["error"]
    assert not list(tmp_path.iterdir())


def test_bad_checkpoints(small, tmp_path, capsys):
    weights = torch.load(small, weights_only=True)
    (tmp_path / "cut.pt").write_bytes(small.read_bytes()[:400])
    torch.save(weights | {"fc_out.weight": torch.zeros(2, 5)}, tmp_path / "shape.pt")
    torch.save(weights | {"fc_out.bias": torch.tensor([0, torch.nan])}, tmp_path / "nan.pt")
    causes = {"none": "is not a file", "cut": "truncated", "shape": "[2, 5]", "nan": "NaN at [1]"}
    for name, cause in causes.items():
        status, said = command(capsys, "hls", tmp_path / f"{name}.pt", "--out", tmp_path / "design")
        assert status == 2 and cause in said["error"]
    assert not (tmp_path / "design").exists()


def test_a_name_stays_text(small, tmp_path):
    hostile = tmp_path / '9 "module"; $x\n.pt'
    hostile.write_bytes(small.read_bytes())
    assert dpdforge.compile(hostile, tmp_path / "d", frac_bits=12)["top"] == "dpd_9_module_x"
    sources = [
        path for kind in ("rtl", "hls", "vivado") for path in (tmp_path / "d" / kind).iterdir()
    ]
    assert not any('"module"' in path.read_text() for path in sources)


@pytest.mark.parametrize("samples", [1, 101])
def test_run(small, tmp_path, capsys, samples):
    dpdforge.compile(small, tmp_path / "design", frac_bits=13)
    design, signal = DesignFolder(tmp_path / "design"), ofdm(symbols=1)[:samples]
    np.save(tmp_path / "in.npy", signal)
    outputs = []
    for model in (small, design.path):
        assert command(capsys, "run", model, tmp_path / "in.npy", tmp_path / "out.npy")[0] == 0
        outputs.append(np.load(tmp_path / "out.npy"))
    words = golden(design.design.netlist, design.design.plan, design.words(signal))[:samples]
    assert np.allclose(outputs[0], apply(load_model(small).module, signal))
    assert np.array_equal(outputs[1] * 2**14, words @ [1, 1j])


def test_eval_of_a_predistorter_and_of_a_twin(small):
    predistorter = dpdforge.evaluate("ea_ccf_attgru_dense")
    assert predistorter["aclr_dbc"] == pytest.approx(-75.81, abs=0.01)
    assert predistorter["without_dpd"]["aclr_dbc"] == pytest.approx(-34.91, abs=0.01)
    assert dpdforge.evaluate("twin_gru23")["nmse_db"] == predistorter["twin"]["fit_nmse_db"]
    with pytest.raises(InputError, match="give --twin"):
        dpdforge.evaluate(small, data="DPA_160MHz")


def test_thresholds_are_judged_by_their_own_error(tmp_path):
    plain = seeded("deltagru", hidden=3)
    held = seeded("deltagru", hidden=3, input_threshold=0.01, state_threshold=0.03)
    assert dpdforge.compile(held, tmp_path).passed
    signal = ofdm(symbols=1, seed=9)[:3000]
    exact = apply(plain, signal)
    own_db = nmse_db(apply(held, signal), exact)
    assert own_db > -60 and nmse_db(DesignFolder(tmp_path).run(signal), exact) < own_db + 2


def test_errors_that_cancel_to_first_order_still_get_bits(tmp_path):
    variance = Net(lambda _, x: x + x.var(-1, keepdim=True))
    assert dpdforge.compile(variance, tmp_path)["calibration"]["error_db"] <= -70


def test_a_folder_keeps_a_users_module_well_enough_to_compile_again(tmp_path):
    first = dpdforge.compile(seeded(hidden=2), tmp_path / "first", frac_bits=12)
    again = dpdforge.compile(
        DesignFolder(tmp_path / "first").model, tmp_path / "again", frac_bits=12
    )
    assert again["word_lengths"] == first["word_lengths"]
