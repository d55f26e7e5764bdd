"""Runs a traced graph against its module, on the signals where a translation could go wrong."""

import warnings
from typing import Any

import numpy as np
import torch
from torch import Tensor, nn
from torch.overrides import TorchFunctionMode
from torch.utils._pytree import tree_map_only

from dpdforge.hls.floats import GraphModule
from dpdforge.hls.graph import Graph, Linear, Tap
from dpdforge.hls.trace.axes import MAX_REACH, RefusalError

# Of a stream's peak. Both sides run in doubles, so this only allows for a module's own casts.
_TOLERANCE = 1e-5
_SAMPLES, _SHORT = 160, 23
_NUDGE = 1e-10


def doubled(x: Tensor) -> Tensor:
    wider = {torch.float32: torch.float64, torch.complex64: torch.complex128}
    return x.to(wider[x.dtype]) if x.dtype in wider else x


class _Doubles(TorchFunctionMode):
    """Runs a module in doubles without changing it, so that no threshold is crossed by rounding."""

    def __torch_function__(self, func: Any, types: Any, args: Any = (), kwargs: Any = None) -> Any:
        args, kwargs = tree_map_only(Tensor, doubled, (args, kwargs or {}))
        result = func(*args, **kwargs)
        return doubled(result) if isinstance(result, Tensor) else result


def _signals(length: int) -> dict[str, Tensor]:
    noise = torch.randn(5, length, 2, generator=torch.Generator().manual_seed(0)).double()
    sounding = (torch.arange(length) // (length // 4) % 2 == 1)[:, None]
    return {
        "an ordinary signal": 0.25 * noise[0],
        "a faint signal": 1e-3 * noise[1],
        "a signal at full scale": (2 * noise[2]).clamp(-2, 2),
        "a signal with silent gaps": torch.where(sounding, 0.25 * noise[3], 0),
        "a constant signal": torch.tensor([0.5, 0.0]).double().expand(length, 2),
    }


def check(graph: Graph, module: nn.Module) -> None:
    """Refuse a graph whose output is not the module's.

    The module was exported at a million samples, and here it runs at two short lengths.
    """
    for node in graph.nodes:
        if (
            isinstance(node.op, Linear)
            and not np.isfinite([*node.op.weight.flat, *node.op.bias]).all()
        ):
            raise RefusalError(f"{node.name} has an infinite or NaN constant. Use a finite one")
    delays = {abs(node.op.delay) for node in graph.nodes if isinstance(node.op, Tap)}
    signals = _signals(_SAMPLES + min(sum(delays), 2 * max(delays, default=0), MAX_REACH))
    x = torch.stack([*signals.values()])
    expected = _run(module, x)
    if not expected[0].isfinite().all():
        raise RefusalError(
            "it gives NaN or infinity on an ordinary signal. Check its roots and divisions"
        )
    if graph.looped:
        expected = _until_chaos(module, x, expected)
    _compare(graph, x, expected, [*signals])
    for short in (x[:, :_SHORT], x[:1, :_SHORT]):
        try:
            expected = _run(module, short)
        except RefusalError:
            continue  # It may be shorter than the module's own windows.
        _compare(graph, short, expected, [*signals][: len(short)])


def _run(module: nn.Module, x: Tensor) -> Tensor:
    try:
        with torch.no_grad(), _Doubles(), warnings.catch_warnings(action="ignore"):
            y: Tensor = module(x.clone())
        return y.reshape(x.shape)
    except Exception as error:
        raise RefusalError(
            f"it fails on {len(x)} streams of {x.shape[1]} samples ({type(error).__name__}: "
            f"{error}). It must take any batch and length"
        ) from error


def _until_chaos(module: nn.Module, x: Tensor, expected: Tensor) -> Tensor:
    """Blank each stream from where a nudge has grown past the tolerance.

    On noise, a trained loop can be chaotic, and rounding alone then parts two right answers.
    """
    moved = (_run(module, x * (1 + _NUDGE)) - expected).abs().amax(2, keepdim=True)
    peaks = expected.abs().nan_to_num().amax((1, 2), keepdim=True)
    lost = (moved > _TOLERANCE * peaks).cummax(1).values
    lost[:, :_SHORT] = False  # A module that depends on earlier calls differs from the start.
    return expected.masked_fill(lost, torch.nan)


def _compare(graph: Graph, x: Tensor, expected: Tensor, names: list[str]) -> None:
    for name, got, wanted in zip(names, GraphModule(graph)(x), expected, strict=True):
        # Torch's 0 / 0 is NaN, where hardware gives 0.
        defined = wanted.isfinite()
        errors = torch.where(defined, got - wanted, 0).abs().nan_to_num(torch.inf)
        if errors.max() > _TOLERANCE * torch.where(defined, wanted, 0).abs().max() + 1e-12:
            raise RefusalError(
                f"on {name} of {len(got)} samples it differs from its own trace by "
                f"{errors.max():.2g} at sample {int(errors.argmax()) // 2}. It must not depend on "
                "the length, the batch size, earlier calls or an infinite value"
            )
