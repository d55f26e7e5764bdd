"""`dpdforge adapt`: from a new capture to a coefficient image for a running design."""

import logging
import math
from dataclasses import asdict, replace
from itertools import count
from pathlib import Path
from typing import Any

from threadpoolctl import threadpool_limits

from dpdforge._result import Result, table
from dpdforge.adapting.checks import SCORED_SAMPLES, Limits, scores_worse
from dpdforge.adapting.recapture import measured_units, recapture, recorded_units
from dpdforge.adapting.retrain import retrained, training_signal
from dpdforge.adapting.twin import drift_from, misfit_db, updated
from dpdforge.adapting.twin_file import twin_beside, twin_path
from dpdforge.hls.coefficients import trained
from dpdforge.hls.control.image import read_image, write_image
from dpdforge.hls.control.software import TRAINED_IMAGE
from dpdforge.hls.folder import DesignFolder
from dpdforge.hls.interpreter import Bank
from dpdforge.model.checkpoint import save_checkpoint
from dpdforge.model.errors import InputError, TargetError
from dpdforge.model.metrics import Scores, score
from dpdforge.model.model import Model, apply

log = logging.getLogger(__name__)

STEPS = 2000


def adaptable(path: str | Path) -> tuple[DesignFolder, Model]:
    """Open a design folder that can be adapted, and return it with its twin."""
    folder = DesignFolder(Path(path))
    if not folder.design.control:
        raise InputError(f"{path} has fixed coefficients: compile it with --reload head or all")
    if folder.setting.twin is None:
        raise InputError(f"{path} has no twin of its amplifier: compile it with --twin")
    return folder, folder.setting.twin


def adapt(
    folder: str | Path,
    *,
    data: str | Path,
    out: str | Path | None = None,
    image: str | Path | None = None,
    reference: str | Path | None = None,
    full_scale: float | None = None,
    steps: int = STEPS,
    seed: int = 0,
) -> Result:
    """Follow the amplifier in `data`, going on from the running `image`, and write a new one.

    An image that is refused gives a result that has not passed. docs/adapting.md has the options.
    """
    _check(steps, seed, full_scale)
    opened, built_for = adaptable(folder)
    design, spec = opened.design, opened.setting.spec
    running = trained(design.netlist) if image is None else read_image(Path(image), design)
    path, last_twin = _destination(opened, out), twin_beside(image) or built_for
    if reference is not None:
        units = measured_units(reference, built_for, spec, full_scale)
    else:
        units = recorded_units(last_twin)
        units = replace(units, input=full_scale or units.input)

    with threadpool_limits(1):  # Threads only slow arrays this small.
        capture = recapture(data, built_for, spec, units)
        signal = training_signal(opened)
        twin = updated(last_twin, twin_path(path).stem, capture, steps, seed)
        twin = replace(twin, gain=signal.gain, data=opened.setting.data)
        x = signal.validation.input[:SCORED_SAMPLES]

        def scores(bank: Bank) -> Scores:
            return score(apply(twin.module, opened.run(x, bank)), signal.gain * x, spec)

        before, limits = scores(running), Limits(opened)
        figures: dict[str, Any] = {
            "drift": drift_from(built_for.module, capture.train).figures,
            "twin_nmse_db": {
                "before": misfit_db(last_twin, capture.validation),
                "after": misfit_db(twin, capture.validation),
            },
            "running": asdict(before),
            "adapted": None,
        }
        try:
            bank = retrained(opened, running, signal, twin, steps, seed, limits.slow_to_settle)
        except TargetError as error:
            return _result(figures, [str(error)], path)
        log.info("Checking the new coefficients")
        after = scores(bank)
        figures["adapted"] = asdict(after)
        found = limits.overflows(bank), limits.forgets_slowly(bank), scores_worse(after, before)
    if not any(found):
        save_checkpoint(twin, twin_path(path))
        write_image(path, design, bank)
    return _result(figures, [reason for reason in found if reason], path)


def check_steps(steps: int) -> None:
    if steps < 1:
        raise InputError(f"steps is {steps}: give at least 1")


def _check(steps: int, seed: int, full_scale: float | None) -> None:
    check_steps(steps)
    if not 0 <= seed < 2**32:
        raise InputError(f"seed is {seed}: give a whole number from 0 to 2**32 - 1")
    if full_scale is not None and not 0 < full_scale < math.inf:
        raise InputError(f"full_scale is {full_scale}: give a number above zero")


def _destination(folder: DesignFolder, out: str | Path | None) -> Path:
    """Return a path at which nothing can be lost but an earlier adaptation that `out` names."""
    if out is None:
        paths = (folder.path / "adapted" / f"{number:04}.bin" for number in count(1))
        return next(path for path in paths if not (path.exists() or twin_path(path).exists()))
    path = Path(out).expanduser()
    remedy = "give another file for --out"
    if path.resolve() == (folder.path / TRAINED_IMAGE).resolve():
        raise InputError(f"{path} is the design's own image: {remedy}")
    if path.exists():
        try:
            read_image(path, folder.design)
        except (InputError, IsADirectoryError):
            raise InputError(f"{path} exists, and is no image of this design: {remedy}") from None
    elif twin_path(path).exists():
        raise InputError(f"{twin_path(path)} is in the way of the new twin: {remedy}")
    return path


def _result(figures: dict[str, Any], refusals: list[str], path: Path) -> Result:
    rows = {
        "Drift": "{drive_db:+.2f} dB of drive, {gain_db:+.2f} dB of gain and {phase_deg:+.1f} "
        "degrees, since the design was compiled".format(**figures["drift"]),
        "Twin": "follows the capture to {after:.2f} dB; it was {before:.2f} dB".format(
            **figures["twin_nmse_db"]
        ),
        "Scores": "bit-exact, on the validation signal, simulated through the new twin",
        "Running": str(Scores(**figures["running"])),
    }
    if figures["adapted"]:
        rows["Adapted"] = str(Scores(**figures["adapted"]))
    written = {"out": str(path), "twin": str(twin_path(path))}
    if refusals:
        rows["REFUSED"] = "; ".join(refusals) + ". Nothing was written."
    else:
        rows["Written"] = "{out}, and its twin {twin}".format(**written)
    figures |= {"refusals": refusals, **(dict.fromkeys(written) if refusals else written)}
    return Result(figures, table(rows), passed=not refusals)
