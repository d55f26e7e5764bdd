"""Writes a design folder, and opens one again."""

import json
from dataclasses import asdict, dataclass, replace
from functools import cached_property
from pathlib import Path
from typing import Any

import numpy as np

from dpdforge.hls import radio, verilog, vitis, vivado
from dpdforge.hls.compiler import Compiled
from dpdforge.hls.control import software
from dpdforge.hls.corners import corner_streams, swapping
from dpdforge.hls.description import describe
from dpdforge.hls.design import Design
from dpdforge.hls.floats import GraphModule
from dpdforge.hls.golden import Words, golden_pieces, golden_streams, to_words
from dpdforge.hls.graph import Graph
from dpdforge.hls.graph_file import load_graph, save_graph
from dpdforge.hls.interpreter import Bank
from dpdforge.hls.manifest import DESCRIPTION, read_description, replacing
from dpdforge.hls.netlist_file import load_netlist, save_netlist
from dpdforge.hls.plan import StreamPlan
from dpdforge.hls.trace import trace
from dpdforge.hls.vectors import write_vectors
from dpdforge.model.checkpoint import save_checkpoint
from dpdforge.model.errors import InputError
from dpdforge.model.loading import load_model
from dpdforge.model.model import Model
from dpdforge.model.setting import Setting
from dpdforge.model.signals import Signal, SignalSpec, joined, ofdm

_NETLIST = "model/integer_graph.json"
_VECTOR_SAMPLES = 4096


def _checkpoint(folder: Path, role: str) -> Path:
    return folder / "model" / f"{role}.safetensors"


def _graph(folder: Path, role: str) -> Path:
    return folder / "model" / f"{role}_graph.safetensors"


def _save_models(folder: Path, model: Model, graph: Graph, setting: Setting) -> dict[str, str]:
    """Save a checkpoint of each model or, for a user's own module, its float graph."""
    roles = {"float": model, **setting.twins}
    (folder / "model").mkdir()
    save_graph(graph, _graph(folder, "float"))
    for role, each in roles.items():
        if each.architecture:
            save_checkpoint(replace(each, twin=None, unseen_twin=None), _checkpoint(folder, role))
        elif role != "float":
            save_graph(trace(each.module), _graph(folder, role))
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
        save_netlist(design.netlist, draft / _NETLIST)
        (draft / DESCRIPTION).write_text(json.dumps(description, indent=2) + "\n")
    return description


@dataclass(frozen=True)
class DesignFolder:
    """A design folder. Its parts are read when they are first used."""

    path: Path

    @cached_property
    def description(self) -> dict[str, Any]:
        return read_description(self.path)

    @cached_property
    def design(self) -> Design:
        said = self.description
        try:
            return Design(
                said["top"],
                load_netlist(self.path / _NETLIST),
                StreamPlan(**said["plan"]),
                **{key: said[key] for key in ("sample_rate_hz", "clock_hz", "part")},
                **{key: said[key] for key in ("input_frac_bits", "output_frac_bits")},
                identifier=said.get("identifier", 0),
            )
        except (OSError, ValueError, KeyError, TypeError) as error:
            raise InputError(f"{self.path} is damaged ({error!r}): compile it again") from error

    @cached_property
    def graph(self) -> Graph:
        return load_graph(_graph(self.path, "float"))

    def _model(self, role: str) -> Model:
        name, checkpoint = self.description["models"][role], _checkpoint(self.path, role)
        if checkpoint.is_file():
            return replace(load_model(checkpoint), name=name)
        return Model(GraphModule(load_graph(_graph(self.path, role))), name)

    @cached_property
    def setting(self) -> Setting:
        said = self.description
        twins = (self._model(r) if r in said["models"] else None for r in ("twin", "unseen_twin"))
        return Setting(SignalSpec(**said["signal"]), said["gain"], said["data"], *twins)

    @cached_property
    def model(self) -> Model:
        """The float model, which knows the setting that it was compiled in."""
        facts = ("spec", "gain", "data", "twin", "unseen_twin")
        return replace(self._model("float"), **{f: getattr(self.setting, f) for f in facts})

    def words(self, signal: Signal) -> Words:
        """Return `signal` as input words, padded with zeros to whole beats."""
        padded = np.pad(signal, (0, -len(signal) % self.design.plan.samples_per_beat))
        return to_words(padded, self.design.input_frac_bits)

    def run(self, signal: Signal, bank: Bank | None = None) -> Signal:
        """Apply the bit-exact model to one antenna's stream, with `bank` or as it was trained."""
        return joined(golden_pieces(self.design, signal, bank))
