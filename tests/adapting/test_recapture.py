from dataclasses import replace

import numpy as np
import pytest

from dpdforge.adapting.recapture import measured_units, recapture, recorded_units
from dpdforge.adapting.twin import drift_from, misfit_db, updated
from dpdforge.model.capture import Units
from dpdforge.model.datasets import load_capture
from dpdforge.model.errors import InputError
from dpdforge.model.metrics import nmse_db
from dpdforge.model.model import apply
from dpdforge.model.signals import ofdm
from support.captures import SETTINGS, SPEC, clean_pair, delayed
from support.training import exact_twin

TWIN, X = exact_twin(), ofdm(SPEC, symbols=6, seed=4)
Y = apply(TWIN.module, X)
PREDISTORTED = 0.9 * X * (1 + (0.15 + 0.05j) * abs(X) ** 2)
VOLTS = Units(0.3, 40 * np.exp(2j))


@pytest.fixture
def saved(tmp_path):
    def save(x, y, **settings):
        np.savez(tmp_path / "capture.npz", input=x, output=y, **settings)
        return tmp_path / "capture.npz"

    return save


@pytest.mark.parametrize(("turn", "delay"), [(30 * np.exp(2j), 17.3), (1, 0)])
def test_units_lead_from_a_capture_back_to_its_files(turn, delay, saved):
    x, y = clean_pair()
    capture = load_capture(saved(0.3 * x, 0.3 * turn * delayed(y, delay)), **SETTINGS)
    assert nmse_db(capture.units.input * capture.train.input[:999], 0.3 * x[:999]) < -100
    assert (
        nmse_db(capture.units.output * capture.train.output[99:999], 0.3 * turn * y[99:999]) < -50
    )


@pytest.mark.parametrize("delay", [0, 0.06, 41, -23.4])
@pytest.mark.parametrize("x", [X, PREDISTORTED], ids=["plain", "predistorted"])
def test_drift_is_kept_and_delay_is_not(x, delay, saved):
    y = apply(TWIN.module, x * 10 ** (0.5 / 20)) * 10 ** (-0.2 / 20) * np.exp(1j * np.radians(5))
    capture = recapture(saved(x * VOLTS.input, delayed(y, delay) * VOLTS.output), TWIN, SPEC, VOLTS)
    wanted = {"drive_db": 0.5, "gain_db": -0.2, "phase_deg": 5}
    assert drift_from(TWIN.module, capture.train).figures == pytest.approx(wanted, abs=0.005)


def test_a_reference_gives_the_units_of_its_recorder(saved):
    units = measured_units(saved(X * VOLTS.input, delayed(Y, 9.5) * VOLTS.output), TWIN, SPEC, None)
    assert (units.input, units.output) == pytest.approx((VOLTS.input, VOLTS.output), rel=1e-3)
    running = saved(PREDISTORTED * 2**14, apply(TWIN.module, PREDISTORTED) * 3j)
    assert measured_units(running, TWIN, SPEC, 2**14).output == pytest.approx(3j, rel=1e-3)
    with pytest.raises(InputError, match=r"is predistorted.*--full-scale"):
        measured_units(running, TWIN, SPEC, None)


def test_units_are_never_guessed():
    assert recorded_units(replace(TWIN, data="DPA_160MHz")) == Units()
    with pytest.raises(InputError, match="give that capture as --reference"):
        recorded_units(replace(TWIN, data="/lab/bench.csv"))


@pytest.mark.parametrize(
    ("x", "y", "settings", "complaint"),
    [
        (X[:999], Y[:999], {}, "999 samples are too few"),
        (np.r_[X, 0 * X], np.r_[Y, 0 * Y], {}, "idle for a long stretch"),
        (X, 0 * Y, {}, "output is all zeros"),
        (X, Y, {"fs": 800e6}, r"has 8e\+08 samples a second"),
        (X * 2**14, Y, {}, r"peaks at 1.64e\+04 of full scale.*--full-scale"),
        (X / 4, apply(TWIN.module, X / 4), {}, "record it at full drive"),
        (X, Y * 10, {}, r"\+20.0 dB and .0 degrees from exact's.*--reference"),
        (X, Y * 1j, {}, r"\+90 degrees"),
        (Y / 2, X * 2, {}, "look swapped"),
        (apply(TWIN.module, PREDISTORTED), PREDISTORTED, {}, "look swapped"),
        (X, Y + np.roll(Y, 20) / 4, {}, "check that it is the same amplifier"),
    ],
)
def test_what_is_not_drift_is_refused(x, y, settings, complaint, saved):
    with pytest.raises(InputError, match=complaint):
        recapture(saved(x, y, **settings), TWIN, SPEC, Units())


def test_a_users_own_twin_gives_way_to_one_that_a_checkpoint_can_hold(saved):
    capture = recapture(saved(X, Y * np.exp(0.1j)), TWIN, SPEC, Units())
    twin = updated(TWIN, "new", capture, steps=100, seed=0)
    assert twin.architecture.drifted and misfit_db(twin, capture.validation) < -30
