"""`dpdforge sim`: proves a design bit-exact, and measures it."""

from pathlib import Path
from typing import Any

from dpdforge._result import Result, table
from dpdforge.hls.folder import DesignFolder
from dpdforge.hls.manifest import claim
from dpdforge.model.metrics import Scores
from dpdforge.sim.check import check


def _measured(figures: dict[str, Any], clock_hz: float) -> str:
    layers = {f"  {name}": f"{error:.1f} dB" for name, error in figures["layer_error_db"].items()}
    rows = {
        "Error against float": f"{figures['error_db']:.1f} dB at the output",
        **layers,
        "Rate": f"{figures['sustained_rate_hz'] / 1e6:.1f} MS/s at {clock_hz / 1e6:g} MHz",
        "Latency": f"{figures['latency_us']:.2f} us ({figures['latency_cycles']} clocks)",
    }
    for role, scores in figures["scores"].items():
        for kind, label in (("rtl", "RTL"), ("float", "Float")):
            text = f"{Scores(**scores[kind])}, through {scores['name']}"
            rows[f"{label}, {role.replace('_', ' ')}"] = text
    return table(rows)


def simulate(
    folder: str | Path,
    *,
    samples: int | None = None,
    waves: bool = False,
    simulator: str = "verilator",
) -> Result:
    """Check a design's C++ and RTL against its golden model, on the test split and corner cases."""
    design = DesignFolder(Path(folder))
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
