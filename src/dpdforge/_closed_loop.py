"""`dpdforge loop`: a design's RTL drives a drifting amplifier, and is adapted as it streams."""

import json
import logging
import math
from dataclasses import asdict, dataclass
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

import numpy as np

from dpdforge._adapt import STEPS, adaptable, check_steps
from dpdforge._result import Result, table
from dpdforge.adapting.plot import draw_loop
from dpdforge.adapting.recapture import MOST_DRIFT_DB, MOST_DRIFT_DEG
from dpdforge.adapting.retrain import training_signal
from dpdforge.adapting.scenario import ROUNDS, Scenario
from dpdforge.hls.coefficients import trained
from dpdforge.hls.control.image import read_image
from dpdforge.hls.golden import Words, golden
from dpdforge.hls.manifest import claim
from dpdforge.model.errors import InputError
from dpdforge.model.metrics import score
from dpdforge.sim.commits import across_commits
from dpdforge.sim.comparison import fault_in
from dpdforge.sim.rtl import Rtl, Run, play

log = logging.getLogger(__name__)

_PLOT = "sim/loop.png"
_MOST_ROUNDS = 20


@dataclass(frozen=True, kw_only=True)
class _Run(Run):
    """With what the bench needs beyond the stream."""

    scenario: dict[str, Any]
    scratch: str
    steps: int


def closed_loop(
    folder: str | Path,
    *,
    plot: str | Path | None = None,
    rounds: int = 3,
    drive_db: float = 0.5,
    phase_deg: float = 5.0,
    noise_db: float = -50.0,
    twin: str | Path | None = None,
    steps: int = STEPS,
    simulator: str = "verilator",
) -> Result:
    """Check the RTL against the golden model across every reload, and draw ACLR against time."""
    check_steps(steps)
    opened = adaptable(folder)[0]
    # The simulator runs in another folder.
    amplifier = None if twin is None else str(Path(twin).resolve() if Path(twin).exists() else twin)
    scenario = Scenario(
        str(opened.path.resolve()), amplifier, rounds, drive_db, phase_deg, noise_db
    )
    picture = opened.path / _PLOT if plot is None else Path(plot)
    _check(scenario, picture)
    figures: dict[str, Any] = {"amplifier": scenario.amplifier.name, "simulator": simulator}
    output, found = _simulate(scenario, steps, simulator)
    figures |= found
    if not found["fault"]:
        figures |= {"windows": _scores(scenario, output), "plot": str(picture)}
        draw_loop(figures, picture)
        if plot is None:
            claim(opened.path, _PLOT)
    refused = any(each["refusals"] for each in found["rounds"])
    return Result(figures, _summary(figures, scenario), not found["fault"] and not refused)


def _check(scenario: Scenario, picture: Path) -> None:
    rounds = scenario.rounds
    if not 1 <= rounds <= _MOST_ROUNDS:
        raise InputError(f"rounds is {rounds}: give 1 to {_MOST_ROUNDS}")
    for name, most in (("drive_db", MOST_DRIFT_DB), ("phase_deg", MOST_DRIFT_DEG)):
        if not abs(total := rounds * getattr(scenario, name)) < most:
            raise InputError(f"{name} comes to {total:g} over the rounds: keep it under {most:g}")
    if not -math.inf < scenario.noise_db < -20:
        raise InputError(f"noise_db is {scenario.noise_db}: give a level under -20")
    if picture.suffix.lower() != ".png":
        raise InputError(f"cannot draw {picture}: end its name with .png")


def _simulate(scenario: Scenario, steps: int, simulator: str) -> tuple[Words, dict[str, Any]]:
    folder, design = scenario.folder, scenario.folder.design
    pace = design.plan.samples_per_beat * design.clock_hz / design.interleaved.sample_rate_hz
    rtl = Rtl([folder.path / name for name in folder.description["rtl"]], design.top)
    log.info("Streaming %d samples, with %d adaptations", len(scenario.words), scenario.rounds)
    with TemporaryDirectory() as scratch:
        run = _Run(
            "the closed loop",
            [scenario.words],
            pace,
            scenario=asdict(scenario),
            scratch=scratch,
            steps=steps,
        )
        (played,) = play(rtl, design, [run], simulator, bench="dpdforge.adapting.bench")
        if played.fault:
            return played.streams[0], {"fault": f"{run.name}: {played.fault}", "rounds": []}
        rounds = json.loads((Path(scratch) / ROUNDS).read_text())
        loaded = [each for each in rounds if not each["refusals"]]
        banks = [read_image(Path(each["out"]), design) for each in loaded]
    commits = [each["commit_beat"] for each in loaded]
    wanted = across_commits(design, scenario.words, [trained(design.netlist), *banks], commits)
    for each in loaded:
        del each["out"], each["twin"]
        each["commit_us"] = each["commit_beat"] * pace / design.clock_hz * 1e6
    due = played.arrivals[0] + pace * np.arange(len(played.arrivals))
    return played.streams[0], {
        "samples": len(scenario.words),
        "fault": fault_in(design, run, played, [wanted]),
        "input_backlog_cycles": int((played.arrivals - due).max()),
        "rounds": rounds,
    }


def _scores(scenario: Scenario, output: Words) -> list[dict[str, Any]]:
    """Score each window of the RTL's output, and of the golden model's with no adaptation."""
    design, setting = scenario.folder.design, scenario.folder.setting
    outputs = {"adapted": output, "fixed": golden(design.netlist, design.plan, scenario.words)}
    gain, windows = training_signal(scenario.folder).gain, []
    for window in scenario.windows:
        wanted = gain * scenario.signal[scenario.samples(window)]
        drive_db, phase_deg = scenario.drift(window)
        windows.append(
            {
                "time_us": (window + 0.5) * scenario.window / design.sample_rate_hz * 1e6,
                "drive_db": drive_db,
                "phase_deg": phase_deg,
                **{
                    name: asdict(score(scenario.amplified(u, window).output, wanted, setting.spec))
                    for name, u in outputs.items()
                },
            }
        )
    return windows


def _summary(figures: dict[str, Any], scenario: Scenario) -> str:
    if figures["fault"]:
        return f"FAILED  {figures['fault']}"
    windows, rows = figures["windows"], {}
    rows["At first"] = f"ACLR {windows[0]['adapted']['aclr_dbc']:.2f} dBc"
    per_round = len(windows) // scenario.rounds
    for number, (at, said) in enumerate(zip(scenario.captured, figures["rounds"], strict=True), 1):
        drifted, last = windows[at], windows[number * per_round - 1]
        outcome = "REFUSED: " + "; ".join(said["refusals"])
        if not said["refusals"]:
            outcome = f"{last['adapted']['aclr_dbc']:.2f} dBc after the reload"
        rows[f"Round {number}"] = (
            f"{drifted['adapted']['aclr_dbc']:.2f} dBc at {drifted['drive_db']:+.2f} dB and "
            f"{drifted['phase_deg']:+.1f} degrees, {outcome}"
        )
    rows["Never adapted"] = f"{windows[-1]['fixed']['aclr_dbc']:.2f} dBc"
    rows["Input"] = f"at most {figures['input_backlog_cycles']} clocks behind the sample rate"
    return (
        f"The RTL (cocotb, {figures['simulator']}) equals the golden model on one stream of "
        f"{figures['samples']:,} samples.\nThe amplifier is simulated by {figures['amplifier']}.\n"
    ) + table(rows | {"Plot": figures["plot"]})
