"""Opens a design folder."""

from dataclasses import dataclass, replace
from functools import cached_property
from pathlib import Path
from typing import Any

import numpy as np

from dpdforge.hls.design import Design
from dpdforge.hls.design_file import load_design
from dpdforge.hls.floats import GraphModule
from dpdforge.hls.golden import Words, golden_signal, to_words
from dpdforge.hls.graph import Graph
from dpdforge.hls.graph_file import load_graph
from dpdforge.hls.interpreter import Bank
from dpdforge.hls.manifest import read_description
from dpdforge.model.loading import load_model
from dpdforge.model.model import Model
from dpdforge.model.setting import Setting
from dpdforge.model.signals import Signal, SignalSpec


def checkpoint_path(folder: Path, role: str) -> Path:
    return folder / "model" / f"{role}.safetensors"


def graph_path(folder: Path, role: str) -> Path:
    return folder / "model" / f"{role}_graph.safetensors"


@dataclass(frozen=True)
class DesignFolder:
    """A design folder. Its parts are read when they are first used."""

    path: Path

    @cached_property
    def description(self) -> dict[str, Any]:
        return read_description(self.path)

    @cached_property
    def design(self) -> Design:
        return load_design(self.path)

    @cached_property
    def graph(self) -> Graph:
        return load_graph(graph_path(self.path, "float"))

    def _model(self, role: str) -> Model:
        name, checkpoint = self.description["models"][role], checkpoint_path(self.path, role)
        if checkpoint.is_file():
            return replace(load_model(checkpoint), name=name)
        return Model(GraphModule(load_graph(graph_path(self.path, role))), name)

    @cached_property
    def setting(self) -> Setting:
        said = self.description
        twin, unseen = (
            self._model(role) if role in said["models"] else None
            for role in ("twin", "unseen_twin")
        )
        return Setting(SignalSpec(**said["signal"]), said["gain"], said["data"], twin, unseen)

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
        return golden_signal(self.design, signal, bank)
