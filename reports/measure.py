"""Everything that the report says of a design without the vendor's tools, as plain data.

Each section names its `source`.
"""

import logging
import re
from concurrent.futures import ThreadPoolExecutor
from dataclasses import asdict, replace
from functools import partial
from typing import Any

from dpdforge.hls.folder import DesignFolder
from dpdforge.hls.golden import golden, to_signal
from dpdforge.hls.netlist import Constant, terms
from dpdforge.hls.parts import Resources, capacity
from dpdforge.model.errors import InputError
from dpdforge.model.metrics import nmse_db
from dpdforge.model.model import apply
from dpdforge.reports import radio, yosys
from dpdforge.reports.area import Instance, area
from dpdforge.reports.timing import LogicPath, Timing, timing
from dpdforge.sim.check import check

logger = logging.getLogger(__name__)

Figures = dict[str, Any]
_PLAN_KEYS = ("lanes", "block", "warmup", "samples_per_beat", "loop_depth")
_TARGET_KEYS = ("top", "part", "sample_rate_hz", "clock_hz", "backend", "budget", "calibration")


def measure(folder: DesignFolder) -> Figures:
    """Simulate the design while Yosys synthesises it. `curves` holds the points of the charts."""
    design, said, setting = folder.design, folder.description, folder.setting
    files = [folder.path / name for name in said["rtl"]]
    if missing := [file for file in files if not file.is_file()]:
        raise InputError(f"{missing[0]} is missing: compile the design again")
    with ThreadPoolExecutor() as pool:
        area_job = pool.submit(area, files, design.top)
        timing_job = pool.submit(timing, files, design.top)
        simulated = check(folder)
        logger.info("Measuring linearity, drive level, warm-up and spurs")
        bench = radio.RadioBench(
            setting.signal("test")[: simulated["samples"]],
            setting.spec,
            setting.gain or 1,
            partial(apply, folder.model.module),
            folder.run,
            {role: partial(apply, twin.module) for role, twin in setting.twins.items()},
            said["block"],
        )
        signals = _radio(folder, bench)
    instances, paths = area_job.result(), timing_job.result()
    return {
        "design": {
            "model": said["models"]["float"],
            **{key: said[key] for key in _TARGET_KEYS + _PLAN_KEYS},
            "channels": design.plan.channels,
            "control": design.control,
            "interleaved": design.plan.block is not None,
        },
        "simulation": _simulation(folder, simulated),
        "resources": _resources(said, instances),
        "timing": _timing(paths),
        "recurrence": {"source": "compiler", "cycles": said["loop_depth"], "stages": said["loop"]},
        "layers": _layers(folder, instances, paths, simulated.get("layer_error_db", {})),
        "radio": signals,
        "curves": radio.curves(bench),
    }


def _simulation(folder: DesignFolder, simulated: Figures) -> Figures:
    design, plan = folder.design, folder.design.plan
    elsewhere = ("scores", "error_db", "layer_error_db")
    figures = {key: value for key, value in simulated.items() if key not in elsewhere}
    if rate_hz := simulated.get("sustained_rate_hz"):
        # The samples that a clock would give at II 1: the lanes limit them, or else the port does.
        from_lanes = plan.lanes * plan.block / plan.steps if plan.block else plan.lanes
        figures["ii"] = (
            min(from_lanes, plan.samples_per_beat) * design.clock_hz / rate_hz / plan.channels
        )
    return {"source": "simulated", **figures}


def _radio(folder: DesignFolder, bench: radio.RadioBench) -> Figures:
    setting = folder.setting
    return {
        "source": "simulated",
        "signal": setting.signal_name("test"),
        "measured_signal": setting.capture is not None,
        "spec": asdict(setting.spec),
        "twins": {
            role: {"name": twin.name, "fit_nmse_db": setting.fit_nmse_db(twin)}
            for role, twin in setting.twins.items()
        },
        **radio.figures(bench),
        "warmup": _warmup_sweep(folder, bench) if bench.block else None,
    }


def _warmup_sweep(folder: DesignFolder, bench: radio.RadioBench) -> Figures:
    """Run the same arithmetic and blocks with other warm-ups, up to half as long again."""
    design, setting = folder.design, folder.setting
    chosen, words = design.plan.warmup, folder.words(bench.signal)
    lengths = sorted(
        {chosen, *(round(max(chosen, 4) * eighths / 8) for eighths in range(0, 13, 2))}
    )
    plan = replace(design.plan, channels=1)
    sweep: Figures = {"samples": lengths, "error_against_float_db": [], "aclr_dbc": []}
    for warmup in lengths:
        output = golden(design.netlist, replace(plan, warmup=warmup), words)
        signal = to_signal(output[: len(bench.signal)], design.output_frac_bits)
        sweep["error_against_float_db"].append(nmse_db(signal, bench.predistorted["float"]))
        if setting.twin:
            sweep["aclr_dbc"].append(setting.score(setting.twin, signal, bench.signal).aclr_dbc)
    return sweep


def _resources(said: Figures, instances: list[Instance]) -> Figures:
    total, available = instances[0].total, capacity(said["part"])
    lanes = [each.total for each in instances if re.fullmatch(r"(.+\.)?lane\d+", each.path)]
    scheduler = total.plus(lanes[0], -len(lanes))
    return {
        "source": "Yosys",
        "method": f"Yosys {yosys.VERSION}, synth_xilinx -family xcup, module by module",
        "total": total._asdict(),
        "available": available._asdict(),
        "share": total.shares(available)._asdict(),
        "lane": lanes[0]._asdict(),
        "scheduler": scheduler._asdict(),
        "estimate": {"source": "estimated", **said["estimate"]["total"]},
    }


def _timing(paths: Timing) -> Figures:
    def distinct(found: list[LogicPath]) -> list[Figures]:
        """The lanes are copies, and so are the tables of one layer: one path stands for all."""
        by_place = {re.sub(r"\d+", "", path.instance): path for path in reversed(found)}
        return [path._asdict() for path in sorted(by_place.values(), reverse=True)[:8]]

    return {
        "source": "Yosys",
        "method": f"Yosys {yosys.VERSION}, sta with Artix-7 cell delays and no routing",
        **paths._asdict(),
        "fabric": distinct(paths.fabric),
        "from_blocks": distinct(paths.from_blocks),
    }


def _layers(
    folder: DesignFolder, instances: list[Instance], paths: Timing, errors_db: dict[str, float]
) -> Figures:
    """Describe each layer of one lane, in the order of evaluation."""
    netlist, graph = folder.design.netlist, folder.graph
    used = {each.path: each.total for each in instances}
    lane = next(path for path in used if re.fullmatch(r"(.+\.)?lane0", path))
    looped = {node.name for node in graph.looped}
    rows = []
    for name, indices in {"ports": range(0), **netlist.layers}.items():
        path = f"{lane}.u_{name}"
        inputs = (netlist.values[t.value] for i in indices for t in terms(netlist.values[i].op))
        reads = {value.layer for value in inputs if not isinstance(value.op, Constant)}
        delays = [p.delay_ns for p in paths.fabric if f"{p.instance}.".startswith(f"{path}.")]
        rows.append(
            {
                "name": name,
                "reads": sorted(reads - {name}),
                "in_loop": name in looped,
                "resources": used.get(path, Resources())._asdict(),
                "longest_path_ns": max(delays, default=None),
                "error_db": errors_db.get(name),
                "word": folder.description["word_lengths"].get(
                    "sample" if name == "ports" else name
                ),
            }
        )
    sources = {"resources": "Yosys", "longest_path_ns": "Yosys", "error_db": "simulated"}
    return {"source": sources, "rows": rows}
