"""`dpdforge adapt` and `dpdforge loop`, on tiny designs for an amplifier recorded in volts."""

import shutil
from dataclasses import replace

import numpy as np
import pytest

import dpdforge
from dpdforge import _adapt
from dpdforge.adapting.checks import Limits, scores_worse
from dpdforge.hls.coefficients import arrays, trained
from dpdforge.hls.control.image import read_image
from dpdforge.hls.folder import DesignFolder
from dpdforge.model.errors import InputError
from dpdforge.model.loading import load_model
from dpdforge.model.metrics import Scores, nmse_db
from dpdforge.model.model import apply
from dpdforge.model.networks._drifted import Drifted
from dpdforge.model.signals import ofdm
from support.captures import SETTINGS, SPEC, amplify, delayed
from support.commands import command

X = ofdm(SPEC, symbols=8, seed=1)


def record(path, x, y):
    np.save(path, [0.3 * x, 25 * np.exp(2j) * delayed(y, 17.3)])
    return path


@pytest.fixture(scope="module")
def lab(tmp_path_factory):
    folder = tmp_path_factory.mktemp("lab")
    common = {"data": record(folder / "bench.npy", X, amplify(X)), "warmup": 4, **SETTINGS}
    twin, model = folder / "twin.safetensors", folder / "dpd.safetensors"
    dpdforge.train("pa", "mp", out=twin, steps=1, **common)
    sizes = {"hidden": 3, "channels": 4, "attention": False}
    dpdforge.train("dpd", "ea_ccf_attgru", options=sizes, twin=twin, out=model, steps=500, **common)
    for mode in ("head", "all"):
        dpdforge.compile(
            model, folder / mode, reload=mode, sample_rate_hz=300e6, frac_bits={"all": 12}
        )
    return folder


def amplifier(x, drive_db=0.5, phase_deg=5):
    """The first capture's mean phase is the reference, as `amplify` has it."""
    x, turn = (
        x * 10 ** (drive_db / 20),
        amplify(X)[0] / (X[0] * (1 - (0.2 + 0.1j) * abs(X[0]) ** 2)),
    )
    return turn * np.exp(1j * np.radians(phase_deg)) * x * (1 - (0.2 + 0.1j) * abs(x) ** 2)


def drifted(design, path, bank=None, **drift):
    x = DesignFolder(design).run(X, bank)
    return record(path, x, amplifier(x, **drift))


def error_db(design, image=None, **drift):
    """Against the linear amplifier that was wanted at first, through the true one."""
    folder = DesignFolder(design)
    bank = image and read_image(image, folder.design)
    wanted = folder.setting.gain * abs(amplify(X)).max() * X
    return nmse_db(amplifier(folder.run(X, bank), **drift)[50:], wanted[50:])


def contents(folder):
    return {path: path.read_bytes() for path in folder.rglob("*") if path.is_file()}


@pytest.mark.parametrize("mode", ["head", "all"])
def test_drift_is_followed_from_image_to_image(mode, lab, tmp_path, capsys):
    design = shutil.copytree(lab / mode, tmp_path / mode)
    own, at_first_db = contents(design), error_db(design, drive_db=0, phase_deg=0)
    data = drifted(design, tmp_path / "now.npy")
    status, first = command(capsys, "adapt", design, "--data", data, "--steps", 150)
    image = design / "adapted/0001.bin"
    assert status == 0 and first["out"] == str(image)
    assert first["drift"] == pytest.approx(
        {"drive_db": 0.5, "gain_db": 0, "phase_deg": 5}, abs=0.05
    )
    assert error_db(design, image) < at_first_db + 1 < error_db(design) - 10

    further = {"drive_db": -0.3, "phase_deg": 12}
    bank = read_image(image, DesignFolder(design).design)
    data = drifted(design, tmp_path / "later.npy", bank, **further)
    second = dpdforge.adapt(design, data=data, image=image, steps=150)
    assert second.passed and second["drift"]["phase_deg"] == pytest.approx(12, abs=0.05)
    assert second["running"]["nmse_db"] == pytest.approx(error_db(design, image, **further), abs=1)
    assert error_db(design, design / "adapted/0002.bin", **further) < at_first_db + 2
    assert own.items() < contents(design).items()

    scored = dpdforge.evaluate(design, image=image)
    assert scored["twin"]["name"] == "0001.twin" and scored["nmse_db"] < at_first_db + 3
    np.save(tmp_path / "x.npy", X)
    dpdforge.run(design, tmp_path / "x.npy", tmp_path / "y.npy", image=image)
    assert np.array_equal(np.load(tmp_path / "y.npy"), DesignFolder(design).run(X, bank))
    twin = load_model(first["twin"])
    assert nmse_db(apply(twin.module, X) * abs(amplify(X)).max(), amplifier(X)) < -45


def changed(design, name, change):
    netlist = DesignFolder(design).design.netlist
    bank, (array,) = trained(netlist), [a for a in arrays(netlist) if a.name == name]
    words = bank[array.first :][: len(array.entries)]
    most = 2 ** (array.bits - 1) - 1
    words[:] = np.clip(change(words, most), -most, most)
    return bank


def test_each_limit_holds_the_trained_bank_and_not_a_wild_one(lab):
    folder = DesignFolder(lab / "all")
    limits, bank = Limits(folder), trained(folder.design.netlist)
    assert limits.overflows(bank) is limits.forgets_slowly(bank) is None
    loud = changed(lab / "all", "ccf_linear_weight", lambda words, most: np.sign(words) * most)
    assert "overflow inside the design" in limits.overflows(loud)
    shut = changed(lab / "all", "gru_input_bias", lambda words, most: most)
    assert "forgets too slowly" in limits.forgets_slowly(shut)


@pytest.mark.parametrize(
    ("aclr_db", "nmse_db", "worse"),
    [(-1, -1, None), (0.1, 0.1, "ACLR"), (0.2, -30, None), (0.6, -30, "ACLR"), (-1, 0.2, "NMSE")],
)
def test_a_figure_may_slip_only_for_a_large_gain_in_the_other(aclr_db, nmse_db, worse):
    running = Scores(*[0] * 7)
    reason = scores_worse(replace(running, aclr_dbc=aclr_db, nmse_db=nmse_db), running)
    assert reason is None if worse is None else worse in reason


def test_a_refused_image_leaves_the_last_one_as_it_was(lab, tmp_path, capsys, monkeypatch):
    image = shutil.copy(lab / "head/control/trained.bin", tmp_path / "running.bin")
    data = drifted(lab / "head", tmp_path / "now.npy", drive_db=0, phase_deg=0)
    before, worse = (
        contents(tmp_path),
        changed(lab / "head", "out_linear_weight", lambda w, _: 0.9 * w),
    )
    monkeypatch.setattr(_adapt, "retrained", lambda *_: worse)
    status, said = command(
        capsys, "adapt", lab / "head", "--data", data, "--image", image, "--out", image
    )
    assert status == 1 and "worse than the running image" in said["refusals"][0]
    assert said["out"] is None and contents(tmp_path) == before


def test_coefficients_past_their_format_are_refused(lab, tmp_path, monkeypatch):
    def weak(twin, *_):
        return replace(twin, module=Drifted(twin.module, drive=0.2))

    monkeypatch.setattr(_adapt, "updated", weak)
    result = dpdforge.adapt(lab / "head", data=lab / "bench.npy", out=tmp_path / "new.bin")
    assert not result.passed and "its format ends at" in result["refusals"][0]
    assert not contents(tmp_path)


def test_bad_input_is_refused_before_any_work(lab, tmp_path, capsys):
    design, data, other = lab / "head", lab / "bench.npy", lab / "all/control/trained.bin"
    status, said = command(capsys, "adapt", design, "--data", data, "--image", other)
    assert status == 2 and "belongs to design" in said["error"]
    (tmp_path / "mine.twin.safetensors").write_text("mine")
    for options, complaint in [
        ({"out": design / "control/trained.bin"}, "the design's own image"),
        ({"out": data}, "is no image of this design"),
        ({"out": tmp_path}, "is no image of this design"),
        ({"out": tmp_path / "mine.bin"}, "in the way"),
        ({"steps": 0}, "steps is 0"),
        ({"full_scale": -1}, "full_scale is -1"),
    ]:
        with pytest.raises(InputError, match=complaint):
            dpdforge.adapt(design, data=data, **options)
    with pytest.raises(InputError, match="takes no image"):
        dpdforge.evaluate("ea_ccf_attgru", image=other)


def test_the_rtl_is_adapted_while_it_streams(lab, tmp_path, capsys):
    plot = tmp_path / "aclr.png"
    options = "--rounds", 1, "--drive", 1, "--simulator", "icarus", "--plot", plot
    status, said = command(capsys, "loop", lab / "head", *options)
    assert status == 0 and said["fault"] is None and said["input_backlog_cycles"] == 0
    first, *_, last = said["windows"]
    assert first["adapted"] == first["fixed"] and plot.read_bytes().startswith(b"\x89PNG")
    assert last["adapted"]["aclr_dbc"] < last["fixed"]["aclr_dbc"]
    assert last["adapted"]["nmse_db"] < last["fixed"]["nmse_db"] - 15


@pytest.mark.parametrize(
    ("options", "complaint"),
    [({"rounds": 0}, "rounds is 0"), ({"drive_db": 2}, "comes to 6"), ({"plot": "a.pdf"}, ".png")],
)
def test_a_loop_that_cannot_work_is_refused(options, complaint, lab):
    with pytest.raises(InputError, match=complaint):
        dpdforge.closed_loop(lab / "head", **options)
