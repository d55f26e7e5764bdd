"""The Verilog back end."""

from pathlib import Path

from dpdforge.hls.coefficients import bank_bits
from dpdforge.hls.design import Design
from dpdforge.hls.netlist import STEP
from dpdforge.hls.pipeline import Pipeline
from dpdforge.hls.render import render
from dpdforge.hls.verilog import controller, scheduler
from dpdforge.hls.verilog.layers import lane_modules


def write(design: Design, pipeline: Pipeline, folder: Path) -> list[str]:
    """Write `folder/rtl`, and return its files in compile order, relative to `folder`.

    `pipeline` is that of the interleaved design.
    """
    plan, top = design.interleaved.plan, design.top
    beat_bits = 32 * plan.samples_per_beat
    fields = {
        "top": top,
        "design": design,
        "plan": plan,
        "pipeline": pipeline,
        "sizes": plan.block and scheduler.blocked(plan, pipeline),
        "beat_bits": beat_bits,
        "dealt_bits": beat_bits + 2 + design.control,
        "bank_bits": bank_bits(design.netlist),
        "select_bits": plan.samples_per_beat.bit_length() - 1,
        "last_step": pipeline.netlist.range_of(STEP).high,
        "queue_bits": scheduler.queue_bits(plan, pipeline),
        "latency_cycles": round(latency_cycles(design, pipeline)),
    }
    blocked = ("ram", "framer", "feeder", "reorder", "collector")
    modules = dict(lane_modules(top, pipeline))
    for name in ("delay", "queue", *(blocked if plan.block else ("sequencer",))):
        modules[f"{top}_{name}"] = render(f"verilog/{name}.v", **fields)
    modules[f"{top}_core" if design.control else top] = render("verilog/top.v", **fields)
    if design.control:
        modules |= controller.modules(design, pipeline, fields)
    (folder / "rtl").mkdir(parents=True, exist_ok=True)
    for name, text in modules.items():
        (folder / "rtl" / f"{name}.v").write_text(text)
    return [f"rtl/{name}.v" for name in modules]


def latency_cycles(design: Design, pipeline: Pipeline) -> float:
    """Estimate the worst delay from a sample's arrival to its result, at an even input rate."""
    built = design.interleaved
    core = scheduler.latency_cycles(built.plan, pipeline, built.clock_hz / built.sample_rate_hz)
    return core + controller.GUARD_CYCLES * design.control
