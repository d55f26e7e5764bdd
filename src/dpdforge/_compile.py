"""`dpdforge hls`: from a model to a design folder."""

import math
from collections.abc import Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from dpdforge._result import Result, table
from dpdforge.hls.budget import Budget, as_options
from dpdforge.hls.compiler import Compiled, compile_model
from dpdforge.hls.folder import DesignFolder
from dpdforge.hls.folder_writing import write_folder
from dpdforge.hls.parts import DEFAULT_PART, DEVICES, Resources, capacity
from dpdforge.hls.request import Request
from dpdforge.model.errors import InputError
from dpdforge.model.loading import ModelSource, load_model
from dpdforge.model.setting import setting_of


@dataclass(frozen=True)
class CompileResult(Result):
    """Its figures are those of `design.json`, with `folder`, `fits` and `within_budget`."""

    def hls4ml_model(self) -> Any:
        """Return the design as an hls4ml `ModelGraph`, which reads and builds in its folder."""
        from dpdforge.hls import hls4ml_project

        if self["backend"] != "hls4ml":
            raise InputError(f'{self["folder"]} has no hls4ml project: give backend="hls4ml"')
        folder = Path(self["folder"])
        return hls4ml_project.model_of(DesignFolder(folder).design, folder)


def _what_would_fit(compiled: Compiled, limits: Resources) -> str:
    design, used = compiled.design, compiled.resources
    lanes = math.floor(design.plan.lanes / max(used.shares(limits)))
    remedies = ["a larger error budget", "a smaller model"]
    if lanes:
        rate = math.floor(design.sample_rate_hz * lanes / design.plan.lanes / 1e6)
        remedies.insert(0, f"--rate {rate}e6 ({lanes} of its {design.plan.lanes} lanes)")
    if max(used.shares(capacity(design.part))) > 1:
        larger = [name for name, has in DEVICES.items() if max(used.shares(has)) <= 1]
        remedies[:0] = [f"--part {name}" for name in larger[:1]]
    return "try " + ", or ".join(remedies)


def _summary(said: dict[str, Any], compiled: Compiled, calibration: str, limits: Resources) -> str:
    plan, used, radio = compiled.design.plan, compiled.resources, said["radio"]
    rate_hz, clock_hz = compiled.design.sample_rate_hz, compiled.design.clock_hz
    shares = used.shares(capacity(said["part"]))
    stream = f"one exact stream, a sample in {said['loop_depth']} clocks"
    lanes, loop = f"{plan.lanes} lane{'s' * (plan.lanes > 1)}, ", said["loop_depth"]
    if plan.channels > 1:
        stream = f"{lanes}exact with no warm-up, loop of {loop}"
    if plan.block:
        stream = lanes + (
            f"blocks of {plan.block} with {plan.warmup} of warm-up, loop of {loop * plan.channels}"
            if said["block"]
            else "no feedback, so exact"
        )
    labels = {
        "aclr_loss_db": "ACLR {:+.2f} dB",
        "nmse_loss_db": "NMSE {:+.2f} dB",
        "error_db": "error {:.1f} dB",
    }
    costs = (
        f"{labels[name].format(compiled.figures[name])} (budget {limit:g})"
        for name, limit in said["budget"].items()
    )
    through = f" through {said['models']['twin']}" if "aclr_loss_db" in said["budget"] else ""
    rows = {
        "Design": f"{said['top']} in {said['folder']}: rtl/ and hls/ ({said['backend']})",
        "Stream": f"{plan.channels} x " * (plan.channels > 1)
        + f"{rate_hz / 1e6:g} MS/s at {clock_hz / 1e6:g} MHz: {stream}",
        "Latency": f"{said['estimate']['latency_us']:.2f} us, estimated for the Verilog",
        "For an RF-DAC": f"radio/: beats of {radio['samples_per_beat']} at "
        f"{radio['clock_hz'] / 1e6:g} MHz, with a fixed latency of {radio['latency_us']:.2f} us",
        "Against float": f"{', '.join(costs)}, simulated on {calibration}{through}",
        "Resources": ", ".join(
            f"{count:,.0f} {name.upper()} ({share:.1%})"
            for name, count, share in zip(used._fields, used, shares, strict=True)
        )
        + f", estimated for {said['part']}",
    }
    if said["control"]:
        rows["Reload"] = f"{said['coefficients']:,} coefficients over AXI4-Lite: see control/"
    if not said["fits"]:
        rows["DOES NOT FIT"] = _what_would_fit(compiled, limits)
    if not said["within_budget"]:
        rows["OVER BUDGET"] = (
            f"the choices made by hand need {as_options(compiled.budget, compiled.figures)}"
        )
    return table(rows)


def compile(
    model: ModelSource,
    out: str | Path,
    *,
    sample_rate_hz: float | None = None,
    clock_hz: float = 400e6,
    part: str = DEFAULT_PART,
    twin: ModelSource | None = None,
    data: str | Path | None = None,
    backend: str = "vitis",
    reload: str = "none",
    channels: int = 1,
    converter_beat: int | None = None,
    aclr_loss_db: float | None = None,
    nmse_loss_db: float | None = None,
    error_db: float | None = None,
    frac_bits: int | Mapping[str, int] | None = None,
    lanes: int | None = None,
    block: int | None = None,
    warmup: int | None = None,
    max_lut: float = math.inf,
    max_dsp: float = math.inf,
    max_bram36: float = math.inf,
) -> CompileResult:
    """Compile `model` into the design folder `out`. docs/compiling.md explains each option.

    A design that is right but too large, or that choices made by hand put over its error budget,
    is written, and its result has `passed` false.
    """
    source = load_model(model)
    setting = setting_of(source, twin, data)
    budget = Budget(aclr_loss_db, nmse_loss_db, error_db)
    if not budget.limits and twin is None:  # A model may have been sized for a budget of its own.
        budget = Budget(**source.recipe.get("budget", {}))
    request = Request(
        setting.spec.sample_rate_hz if sample_rate_hz is None else sample_rate_hz,
        clock_hz,
        part,
        backend,
        budget,
        Resources(max_lut, math.inf, max_dsp, max_bram36),
        {"all": frac_bits} if isinstance(frac_bits, int) else dict(frac_bits or {}),
        lanes,
        block,
        warmup,
        reload,
        channels,
        converter_beat,
    )
    compiled = compile_model(source, setting, request)
    limits = Resources(*map(min, capacity(part), request.caps))
    said = write_folder(Path(out), compiled, source, setting, backend, converter_beat)
    figures: dict[str, Any] = said | {
        "folder": str(out),
        "fits": max(compiled.resources.shares(limits)) <= 1,
        "within_budget": compiled.within_budget,
    }
    summary = _summary(figures, compiled, setting.signal_name("validation"), limits)
    return CompileResult(figures, summary, figures["fits"] and figures["within_budget"])
