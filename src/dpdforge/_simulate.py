"""`dpdforge sim`: proves a design bit-exact, and measures it."""

from pathlib import Path
from typing import Any

from dpdforge._result import Result, table
from dpdforge.hls.folder import DesignFolder
from dpdforge.hls.manifest import claim
from dpdforge.model.errors import InputError
from dpdforge.model.metrics import Scores
from dpdforge.sim.check import check
from dpdforge.sim.radio import check_radio


def _scored(figures: dict[str, Any], labels: dict[str, str]) -> dict[str, str]:
    return {
        f"{label}, {role.replace('_', ' ')}": f"{Scores(**scores[kind])}, through {scores['name']}"
        for role, scores in figures["scores"].items()
        for kind, label in labels.items()
    }


def _measured(figures: dict[str, Any], clock_hz: float) -> str:
    layers = {f"  {name}": f"{error:.1f} dB" for name, error in figures["layer_error_db"].items()}
    rows = {
        "Error against float": f"{figures['error_db']:.1f} dB at the output",
        **layers,
        "Rate": f"{figures['sustained_rate_hz'] / 1e6:.1f} MS/s at {clock_hz / 1e6:g} MHz",
        "Latency": f"{figures['latency_us']:.2f} us ({figures['latency_cycles']} clocks)",
    }
    return table(rows | _scored(figures, {"rtl": "RTL", "float": "Float"}))


def _radio_summary(figures: dict[str, Any]) -> str:
    if figures["faults"]:
        return "\n".join(f"FAILED  {fault}" for fault in figures["faults"])
    rows = {
        "Clocks": f"{figures['dac_clock_hz'] / 1e6:g} MHz for the converter and "
        f"{figures['core_clock_hz'] / 1e6:g} MHz for the core, at every phase",
        "Latency": f"{figures['latency_us']:.2f} us ({figures['latency_cycles']} converter clocks, "
        f"of which {figures['spare_cycles']} were spare)",
        "Peak": f"{figures['peak_dbfs']:.2f} dBFS"
        + ", CLIPPED: lower the gain" * figures["clipped"],
    }
    return (
        f"The RF-DAC wrapper (cocotb, {figures['simulator']}) equals the golden model, with no gap,"
        f"\non {figures['samples']:,} samples of {figures['signal']}, and after each of "
        f"{figures['resets']} resets.\n"
    ) + table(rows | _scored(figures, {"dac": "DAC's 14 bits", "core": "Core's port"}))


def simulate(
    folder: str | Path,
    *,
    samples: int | None = None,
    waves: bool = False,
    simulator: str = "verilator",
    radio: bool = False,
) -> Result:
    """Check a design's C++ and RTL against its golden model, on the test split and corner cases.

    With `radio`, check its wrapper for an RF-DAC instead, on two clocks and through resets.
    """
    design = DesignFolder(Path(folder))
    if radio:
        if waves:
            raise InputError("--waves traces the core alone: give it without --radio")
        figures = check_radio(design, samples, simulator)
        return Result(figures, _radio_summary(figures), not figures["faults"])
    trace = f"sim/waves.{'vcd' if simulator == 'verilator' else 'fst'}"
    figures = check(design, samples, None, simulator, design.path / trace if waves else None)
    lines = [f"FAILED  {fault}" for fault in figures["faults"]]
    if figures["bit_exact"]:
        lines.append(
            f"C++ (g++) and RTL (cocotb, {simulator}) equal the golden model on\n"
            f"{figures['samples']:,} samples of {figures['signal']}, "
            "and on corner cases, gaps, stalls and a reset."
            + " So they do across live commits."
            * design.design.control
        )
    if figures["rtl_bit_exact"]:
        lines.append(_measured(figures, design.design.clock_hz))
    if waves:
        claim(design.path, trace)
        figures["waves"] = str(design.path / trace)
        lines.append(f"Waves are in {figures['waves']}")
    return Result(figures, "\n".join(lines), not figures["faults"])
