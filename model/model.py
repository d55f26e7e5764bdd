"""A network together with what is known about it."""

from collections.abc import Iterator, Mapping
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

import numpy as np
import torch
from torch import Tensor, nn

from dpdforge.model.datasets import PUBLIC
from dpdforge.model.errors import InputError
from dpdforge.model.fused_gru import fused_grus
from dpdforge.model.networks import Architecture
from dpdforge.model.signals import Samples, Signal, SignalSpec, from_columns, joined, to_columns

_PIECE, _OVERLAP, _COMPARED = 1 << 18, 4096, 256


@dataclass(frozen=True)
class Model:
    """A predistorter, or a twin of an amplifier."""

    module: nn.Module
    name: str
    architecture: Architecture | None = None  # None for a user's own module
    spec: SignalSpec | None = None
    gain: float | None = None  # of the linear amplifier that is wanted
    data: str | None = None  # the public data set's name, or the capture's path
    twin: "Model | None" = None  # one that it was trained through
    unseen_twin: "Model | None" = None  # one that its training never saw
    recipe: Mapping[str, Any] = field(default_factory=dict)  # how it was made, as JSON values

    @property
    def parameters(self) -> int:
        return sum(weight.numel() for weight in self.module.parameters())


def located(data: str | Path) -> str:
    """Name a capture so that a model finds it again from any folder."""
    if data in PUBLIC:
        return str(data)
    paths = [str(data)] if Path(data).expanduser().exists() else str(data).split(",")
    return ",".join(str(Path(path.strip()).expanduser().resolve()) for path in paths)


def _apply_whole(module: nn.Module, signal: Signal) -> Signal:
    like = next(module.parameters(), torch.empty(0)).real
    streams = torch.from_numpy(to_columns(signal)).to(like).reshape(-1, signal.shape[-1], 2)
    with torch.no_grad(), fused_grus(module):
        return from_columns(module(streams).cpu().numpy()).reshape(signal.shape)


def apply_in_pieces(module: nn.Module, signal: Samples) -> Iterator[Signal]:
    """Yield the output for one stream, without holding every layer's values for all of it.

    Pieces overlap. Where two disagree, the module remembers too far for that, and is run whole.
    """
    held = np.zeros(0, np.complex128)
    for first in range(0, len(signal), _PIECE):
        start = max(0, first - _OVERLAP)
        output = _apply_whole(module, signal[start : first + _PIECE + _OVERLAP])
        if first and not np.allclose(
            held[-_COMPARED:], output[:_OVERLAP][-_COMPARED:], 0, 2e-6 * abs(output).max()
        ):
            yield _apply_whole(module, signal[:])[first - _PIECE :]
            return
        yield held
        held = output[first - start :][:_PIECE]
    yield held


def apply(module: nn.Module, signal: Signal) -> Signal:
    """Run `module` from a zero state over one unbroken stream, or each of `[..., time]`."""
    if signal.ndim == 1 and len(signal) > _PIECE:
        return joined(apply_in_pieces(module, signal))
    return _apply_whole(module, signal)


def require_finite(weights: Mapping[str, Tensor], source: str) -> None:
    """Refuse weights that hold a NaN or an infinity."""
    for key, weight in weights.items():
        if not weight.isfinite().all():
            where = (~weight.isfinite()).nonzero()[0].tolist()
            what = "a NaN" if weight[tuple(where)].isnan() else "an infinity"
            raise InputError(
                f"{source}: {key} has {what} at {where}: retrain or pick another checkpoint"
            )


def with_weights(
    architecture: Architecture, weights: Mapping[str, Tensor], source: str
) -> nn.Module:
    """Build `architecture` around `weights`, which must be complete, finite and of its shapes."""
    with torch.random.fork_rng(devices=[]):
        module = architecture.build()
    expected = module.state_dict()
    remedy = "export the model again or pick another checkpoint"
    if missing := sorted(expected.keys() - weights.keys()):
        raise InputError(f"{source} lacks {', '.join(missing)}, of {architecture}: {remedy}")
    if extra := sorted(weights.keys() - expected.keys()):
        raise InputError(f"{source} has {', '.join(extra)}, which {architecture} lacks: {remedy}")
    fitted = {}
    for key, like in expected.items():
        weight = weights[key]
        # A scalar is saved with or without an axis, and a point-wise layer as a convolution too.
        if weight.squeeze().shape != like.squeeze().shape or weight.is_complex():
            raise InputError(
                f"{source}: {key} is {str(weight.dtype).removeprefix('torch.')} of shape "
                f"{list(weight.shape)}, but {architecture} needs real {list(like.shape)}: {remedy}"
            )
        fitted[key] = weight.reshape(like.shape).to(like.dtype)
    require_finite(fitted, source)
    module.load_state_dict(fitted)
    return module.eval()
