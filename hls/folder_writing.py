"""Writes a design folder."""

import json
from dataclasses import asdict, replace
from pathlib import Path
from typing import Any

from dpdforge.hls import radio, verilog, vitis, vivado
from dpdforge.hls.compiler import Compiled
from dpdforge.hls.control import software
from dpdforge.hls.corners import corner_streams, swapping
from dpdforge.hls.description import describe
from dpdforge.hls.design import Design
from dpdforge.hls.design_file import NETLIST
from dpdforge.hls.folder import checkpoint_path, graph_path
from dpdforge.hls.golden import golden_streams, to_words
from dpdforge.hls.graph import Graph
from dpdforge.hls.graph_file import save_graph
from dpdforge.hls.manifest import DESCRIPTION, replacing
from dpdforge.hls.netlist_file import save_netlist
from dpdforge.hls.trace import trace
from dpdforge.hls.vectors import write_vectors
from dpdforge.model.checkpoint import save_checkpoint
from dpdforge.model.model import Model
from dpdforge.model.setting import Setting
from dpdforge.model.signals import SignalSpec, ofdm

_VECTOR_SAMPLES = 4096


def _save_models(folder: Path, model: Model, graph: Graph, setting: Setting) -> dict[str, str]:
    """Save a checkpoint of each model or, for a user's own module, its float graph."""
    roles = {"float": model, **setting.twins}
    (folder / "model").mkdir()
    save_graph(graph, graph_path(folder, "float"))
    for role, each in roles.items():
        if each.architecture:
            save_checkpoint(
                replace(each, twin=None, unseen_twin=None), checkpoint_path(folder, role)
            )
        elif role != "float":
            save_graph(trace(each.module), graph_path(folder, role))
    return {role: each.name for role, each in roles.items()}


def _write_vectors(folder: Path, design: Design, spec: SignalSpec) -> None:
    signal = ofdm(spec, 1, seed=3)[:_VECTOR_SAMPLES]
    whole_beats = len(signal) - len(signal) % design.plan.samples_per_beat
    streams = [to_words(signal[:whole_beats], design.input_frac_bits), *corner_streams(design.plan)]
    reloads = swapping(design, streams)
    write_vectors(folder / "vectors/input.txt", streams, reloads)
    expected = golden_streams(design.netlist, design.plan, streams, reloads)
    write_vectors(folder / "vectors/expected.txt", expected)


def write_folder(
    folder: Path,
    compiled: Compiled,
    model: Model,
    setting: Setting,
    backend: str,
    converter_beat: int | None = None,
) -> dict[str, Any]:
    """Write the whole design or nothing, and return its description."""
    design = compiled.design
    with replacing(folder) as draft:
        rtl = verilog.write(design, compiled.pipeline, draft)
        vivado.write(design, draft, rtl)
        if backend == "hls4ml":
            from dpdforge.hls import hls4ml_project  # Importing hls4ml takes seconds.

            hls4ml_project.write(design, draft)
        else:
            vitis.write(design, draft)
        if design.control:
            software.write(design, draft)
        _write_vectors(draft, design, setting.spec)
        description = describe(compiled) | {
            "backend": backend,
            "models": _save_models(draft, model, compiled.graph, setting),
            "signal": asdict(setting.spec),
            "gain": setting.gain,
            "data": setting.data,
            "rtl": rtl,
            "radio": radio.write(
                design, compiled.pipeline, draft, rtl, compiled.output_peak, converter_beat
            ),
        }
        save_netlist(design.netlist, draft / NETLIST)
        (draft / DESCRIPTION).write_text(json.dumps(description, indent=2) + "\n")
    return description
