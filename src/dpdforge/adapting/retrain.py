"""Trains a design's coefficients through a twin, within their formats."""

from contextlib import suppress
from dataclasses import replace

import numpy as np
import torch

from dpdforge.adapting.tape import Entry
from dpdforge.adapting.trainable import TrainableGraph
from dpdforge.hls.coefficients import arrays, decode, encode
from dpdforge.hls.folder import DesignFolder
from dpdforge.hls.graph import Graph
from dpdforge.hls.interpreter import Bank
from dpdforge.hls.reloadable import reloadable
from dpdforge.model.capture import Capture, Split
from dpdforge.model.errors import InputError
from dpdforge.model.model import Model, apply
from dpdforge.model.signals import ofdm
from dpdforge.model.training.descent import Penalty
from dpdforge.model.training.recipe import Budget, Recipe
from dpdforge.model.training.trainer import Trainer

_GENERATED_SAMPLES = 1 << 18
_LEARNING_RATE = 0.03
_WARMUP_SHARE = 0.8  # Of the built one. A network learns to forget only just in time.


def training_signal(folder: DesignFolder) -> Capture:
    """Return the signal that the design was made for: a new capture's input is predistorted."""
    setting, x = folder.setting, folder.setting.signal("validation")
    assert setting.twin
    gain = setting.gain or Split(x, apply(setting.twin.module, folder.run(x))).linear_gain.real
    if setting.capture:
        return replace(setting.capture, gain=gain)
    generated = ofdm(setting.spec, max(1, _GENERATED_SAMPLES // setting.spec.symbol_samples))
    train, validation = (Split(each, gain * each) for each in (generated, x))
    return Capture("generated OFDM", setting.spec, gain, train, validation, validation)


def _head(graph: Graph) -> list[Entry]:
    with suppress(InputError):  # It does not end in a linear layer.
        return [
            Entry(node.name, row, column if column < mask.shape[1] - 1 else None)
            for node, mask in reloadable(graph, "head").items()
            for row, column in np.argwhere(mask).tolist()
        ]
    return []


def retrained(
    folder: DesignFolder,
    bank: Bank,
    signal: Capture,
    twin: Model,
    steps: int,
    seed: int,
    penalty: Penalty,
) -> Bank:
    """Go on from `bank`. Raises TargetError if the result does not fit its formats.

    The output is linear in the head, so least squares takes out a change of gain or phase at once.
    Descent would be slow to, and would disturb every other weight meanwhile.
    """
    netlist, plan = folder.design.netlist, folder.design.plan
    formats = [(op, array.bits) for array in arrays(netlist) for op in array.entries]
    entries = [Entry(op.node, op.row, op.column) for op, _ in formats]
    scale = torch.tensor([2.0**op.frac_bits for op, _ in formats])
    most = torch.tensor([2 ** (bits - 1) - 2 for _, bits in formats]) / scale
    graph, head = decode(netlist, folder.graph, bank), _head(folder.graph)
    whole = TrainableGraph(graph, entries)

    def trainer(warmup: int) -> Trainer:
        recipe = Recipe(_LEARNING_RATE, warmup=plan.history + warmup)
        return Trainer(signal, recipe, seed)

    def hold_in_formats(_: object) -> None:
        whole.set_values(whole.values().clamp(-most, most))

    if head:
        linear = TrainableGraph(graph, head, linear_in_weights=True)
        trainer(plan.warmup).train("head", linear, Budget(), [twin])
        places = torch.tensor([entries.index(entry) for entry in head])
        whole.set_values(whole.values().index_put((places,), linear.values()))
    if len(head) < len(entries):
        trainer(round(_WARMUP_SHARE * plan.warmup)).train(
            "all",
            whole,
            Budget(steps=steps),
            [twin],
            watch=hold_in_formats,
            penalty=penalty if graph.looped else None,
        )
    words = (whole.values().detach() * scale).numpy()
    return encode(netlist, decode(netlist, graph, words))
