"""The picture of a closed-loop run."""

import io
from pathlib import Path
from typing import Any

from matplotlib.figure import Figure

from dpdforge.model.files import write_whole

_SERIES = {"fixed": ("Never adapted", "#9aa3ad"), "adapted": ("RTL, adapted", "#1463c4")}


def draw_loop(figures: dict[str, Any], path: Path) -> None:
    windows = figures["windows"]
    times_us = [window["time_us"] for window in windows]
    commits_us = [each["commit_us"] for each in figures["rounds"] if not each["refusals"]]
    figure = Figure(figsize=(7.5, 4), layout="constrained")
    aclr, drift = figure.subplots(2, sharex=True, height_ratios=(3, 1))
    for name, (label, colour) in _SERIES.items():
        levels = [window[name]["aclr_dbc"] for window in windows]
        aclr.plot(times_us, levels, ".-", color=colour, label=label)
    for number, time_us in enumerate(commits_us):
        aclr.axvline(time_us, color="#e08a1e", linestyle=":", label=None if number else "Commit")
    aclr.set_title(f"Simulated through {figures['amplifier']}", parse_math=False)
    aclr.set_ylabel("ACLR, dBc")
    aclr.legend(loc="upper left")
    phase = drift.twinx()
    for axes, key, label in ((drift, "drive_db", "Drive, dB"), (phase, "phase_deg", "Phase, °")):
        axes.step(times_us, [window[key] for window in windows], where="mid", color="#17202b")
        axes.set_ylabel(label)
    drift.set_xlabel("Time, µs")
    for axes in (aclr, drift):
        axes.grid(alpha=0.3)
    image = io.BytesIO()
    figure.savefig(image, format="png", dpi=100)
    write_whole(path, image.getvalue())
