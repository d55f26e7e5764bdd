"""The converter wrapper: a core between a sample source and an RF-DAC, on the converter's clock."""

import logging
import math
from collections.abc import Sequence
from pathlib import Path
from typing import Any

from dpdforge.hls.design import Design
from dpdforge.hls.pipeline import Pipeline
from dpdforge.hls.radio import gain, sizing
from dpdforge.hls.radio.sizing import BEATS, Radio, check_beat
from dpdforge.hls.render import render
from dpdforge.hls.verilog import latency_cycles
from dpdforge.hls.verilog.controller import around_hls

__all__ = ["BEATS", "check_beat", "write"]

log = logging.getLogger(__name__)

_MODULES = ("crossing", "pointer", "fifo", "restart", "intake", "timer", "gain")


def _write_verilog(folder: Path, radio: Radio, fields: dict[str, Any]) -> list[str]:
    top = radio.top
    fields = fields | {
        "beat_bits": 32 * radio.core_beat,
        "queue_bits": radio.queue_bits,
        "playout_cycles": sizing.PLAYOUT_CYCLES,
        "round_trip_words": sizing.ROUND_TRIP_WORDS,
        "dropped_bits": gain.DROPPED_BITS,
    }
    templates = {f"radio/{top}_{name}.v": f"radio/{name}.v" for name in _MODULES}
    templates |= {f"radio/{top}_queue.v": "verilog/queue.v", f"radio/{top}.v": "radio/top.v"}
    return _render(folder, templates, fields)


def _render(folder: Path, templates: dict[str, str], fields: dict[str, Any]) -> list[str]:
    (folder / "radio").mkdir(parents=True, exist_ok=True)
    for name, template in templates.items():
        (folder / name).write_text(render(template, **fields))
    return list(templates)


def write(
    design: Design,
    pipeline: Pipeline,
    folder: Path,
    core_files: Sequence[str],
    output_peak: float,
    beat: int | None = None,
) -> dict[str, Any]:
    """Write `folder/radio` and a FuseSoC core file, and return their description.

    `core_files` are relative to `folder`. `output_peak` is the model's largest output magnitude.
    """
    radio = Radio(design, beat or sizing.default_beat(design))
    if radio.clock_hz > max(design.clock_hz, sizing.FASTEST_CLOCK_HZ):
        log.warning(
            "A converter beat of %d needs a %g MHz clock, which may not meet timing",
            *(radio.beat, radio.clock_hz / 1e6),
        )
    top, default = radio.top, gain.default_gain(output_peak, design.output_frac_bits)
    full_scale = gain.full_scale(default, design.output_frac_bits)
    # A block waits up to one turn of the loop for a slot. The margin allows it a second.
    latency = radio.latency_cycles(latency_cycles(design, pipeline) + pipeline.loop_depth + 2)
    figures = {
        "top": top,
        "samples_per_beat": radio.beat,
        "clock_hz": radio.clock_hz,
        "least_core_clock_hz": radio.least_core_clock_hz,
        "latency_cycles": latency,
        "latency_us": latency / radio.clock_hz * 1e6,
        "vitis_latency_cycles": radio.latency_cycles(sizing.vitis_core_cycles(design, pipeline)),
        "dac_bits": gain.DAC_BITS,
        "gain": default,
        "gain_frac_bits": gain.GAIN_FRAC_BITS,
        "full_scale": full_scale,
        "headroom_db": 20 * math.log10(full_scale / output_peak),
    }
    fields = figures | {"design": design, "radio": radio}
    wrapper_files = _write_verilog(folder, radio, fields)
    # FuseSoC takes no file from above its core file, so that one lies at the top of the folder.
    scripts = {
        f"radio/{top}_crossings.xdc": "radio/crossings.xdc",
        f"radio/{top}_ooc.xdc": "radio/clocks_ooc.xdc",
        "radio/package_ip.tcl": "radio/package_ip.tcl",
        f"{top}.core": "radio/fusesoc.core",
    }
    fields |= {
        "core_files": list(core_files),
        "around_hls": around_hls(design),
        "wrapper_files": wrapper_files,
        "gain_port": sum(default << 16 * number for number in range(len(radio.antennas))),
    }
    return figures | {"rtl": wrapper_files, "scripts": _render(folder, scripts, fields)}
