"""Cutting a stream into the short frames that training runs side by side."""

from dataclasses import dataclass

import numpy as np
import torch
from numpy.typing import NDArray
from torch import Tensor, nn

from dpdforge.model.capture import Split
from dpdforge.model.errors import InputError
from dpdforge.model.fused_gru import fused_grus
from dpdforge.model.recurrent import Recurrent
from dpdforge.model.signals import Signal

_LONGEST_REACH = 64
_PEAK_HOP = 16
_PEAK_EXPONENT = 5


@dataclass(frozen=True)
class Layout:
    """A frame is `history + scored + lookahead` samples, of which only the middle counts."""

    history: int
    scored: int
    lookahead: int

    def __len__(self) -> int:
        return self.history + self.scored + self.lookahead

    def cut(self, split: Split, starts: NDArray[np.int64]) -> Split:
        at = starts[:, None] + np.arange(len(self))
        return Split(split.input[at], split.output[at])

    def middle(self, frames: Tensor) -> Tensor:
        return frames[:, self.history : self.history + self.scored]


def to_frames(samples: Signal, device: torch.device | str = "cpu") -> Tensor:
    return torch.view_as_real(torch.from_numpy(samples.astype(np.complex64))).to(device)


def has_feedback(module: nn.Module) -> bool:
    found = any(isinstance(layer, nn.RNNBase | Recurrent) for layer in module.modules())
    return getattr(module, "has_feedback", found)


@torch.no_grad()
def reach(module: nn.Module, signal: Signal, floor_db: float) -> tuple[int, int]:
    """Count the outputs at each end of a frame that differ from an unbroken stream's."""
    edge = _LONGEST_REACH
    starts = np.linspace(0, len(signal), 64, endpoint=False, dtype=int)
    x = to_frames(signal.take(starts[:, None] + np.arange(4 * edge), mode="wrap"))
    with fused_grus(module):
        whole, late, short = module(x), module(x[:, edge:]), module(x[:, :-edge])
    floor = whole.square().mean() * 10 ** (floor_db / 10)

    def spoilt(error: Tensor) -> int:
        return len(np.trim_zeros((error[:, :edge].square().mean((0, 2)) > floor).numpy(), "b"))

    return spoilt(late - whole[:, edge:]), spoilt((short - whole[:, :-edge]).flip(1))


def in_blocks(module: nn.Module, x: Tensor, warmup: int, block: int, lookahead: int) -> Tensor:
    """Run `module` as the hardware does: each block from a zero state, `warmup` samples early.

    `x` is `warmup`, whole blocks and `lookahead` long, and so is the result.
    """
    if x.shape[1] == warmup + block + lookahead:
        output: Tensor = module(x)
        return output
    pieces = x.unfold(1, warmup + block + lookahead, block).transpose(2, 3)
    output = module(pieces.flatten(0, 1)).view(pieces.shape)
    blocks = output[:, :, warmup : warmup + block].flatten(1, 2)
    return torch.cat([output[:, 0, :warmup], blocks, output[:, -1, warmup + block :]], 1)


class Sampler:
    """Draws random frames of a split.

    With `favour_peaks`, the rare frames that drive the amplifier hardest come more often: they
    hold most of a predistorter's error.
    """

    def __init__(self, split: Split, layout: Layout, favour_peaks: bool) -> None:
        self.split, self.layout = split, layout
        hops = (len(split) - len(layout)) // _PEAK_HOP
        if hops < 1:
            raise InputError(
                f"the training split has {len(split)} samples, and one frame takes "
                f"{len(layout) + _PEAK_HOP}: record a longer capture"
            )
        odds = np.ones(hops)
        if favour_peaks:
            scored = abs(split.input[layout.history :])
            peaks = np.maximum.reduceat(scored, np.arange(0, len(scored), _PEAK_HOP))
            windows = np.lib.stride_tricks.sliding_window_view(peaks, layout.scored // _PEAK_HOP)
            strain = windows[:hops].max(1) ** _PEAK_EXPONENT
            odds += 10 * strain / max(strain.mean(), 1e-30)
        self.cumulative = np.cumsum(odds)

    def draw(self, count: int, rng: np.random.Generator) -> Split:
        hops = np.searchsorted(self.cumulative, rng.random(count) * self.cumulative[-1])
        return self.layout.cut(self.split, hops * _PEAK_HOP + rng.integers(_PEAK_HOP, size=count))


def tiles(split: Split, layout: Layout) -> Split:
    """Return frames whose middles lie back to back."""
    starts = np.arange(0, len(split) - len(layout) + 1, layout.scored)
    if not len(starts):
        raise InputError(
            f"the validation split has {len(split)} samples, and one frame takes {len(layout)}: "
            "record a longer capture"
        )
    return layout.cut(split, starts)
