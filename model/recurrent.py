"""The way to write a recurrent layer of one's own, so that the compiler can find its loop."""

from collections.abc import Callable
from typing import Any

import torch
from torch import Tensor, nn
from torch.nn import functional

States = tuple[Tensor, ...]
_STRETCH, _MOST_PASSES = 256, 4


class Recurrent(nn.Module):
    """Steps `cell` through `[batch, time, features]` from a zero state.

    `cell(x, state)` takes one sample, `[batch, features]`, and returns the next state, as
    `nn.GRUCell` and `nn.LSTMCell` do. A state is one `[batch, size]` tensor, or a tuple of them if
    there are several `state_sizes`. They default to the cell's `hidden_size`.

    The output is the first state at every step, `[batch, time, size]`. To put out something else,
    make that the first state: one that the cell never reads costs no hardware.
    """

    def __init__(self, cell: Callable[..., Any], *state_sizes: int) -> None:
        super().__init__()
        self.cell = cell
        if not state_sizes:
            size = getattr(cell, "hidden_size", None)
            if not isinstance(size, int):
                raise TypeError(
                    f"{type(cell).__name__} has no hidden_size: "
                    "give the size of each state, as in Recurrent(cell, 16, 16)"
                )
            state_sizes = (size, size) if isinstance(cell, nn.LSTMCell) else (size,)
        self.state_sizes = state_sizes

    def step(self, x: Tensor, states: States) -> States:
        """Call the cell once, with its states as a tuple however many there are."""
        return tuple(self.cell(x, states)) if len(states) > 1 else (self.cell(x, states[0]),)

    def _steps(self, x: Tensor, states: States) -> tuple[Tensor, States]:
        outputs = []
        for sample in x.unbind(1):
            states = self.step(sample, states)
            outputs.append(states[0])
        return torch.stack(outputs, 1), states

    def _side_by_side(self, x: Tensor) -> Tensor | None:
        """Run a long stream's stretches as one batch, which is many times as fast.

        Each pass starts every stretch where the one before it ended in the last pass. Once no end
        moves, that is the unbroken run, to within rounding. Returns None if they go on moving.
        """
        batch, length, _ = x.shape
        stretches = functional.pad(x, (0, 0, 0, -length % _STRETCH)).unflatten(1, (-1, _STRETCH))
        starts = tuple(x.new_zeros(*stretches.shape[:2], size) for size in self.state_sizes)
        for _ in range(_MOST_PASSES):
            flat = tuple(start.flatten(0, 1) for start in starts)
            output, ends = self._steps(stretches.flatten(0, 1), flat)
            moved = (functional.pad(end.unflatten(0, (batch, -1)), (0, 0, 1, -1)) for end in ends)
            before, starts = starts, tuple(moved)
            if all(map(_equal_but_for_rounding, before, starts)):
                return output.reshape(batch, -1, output.shape[-1])[:, :length]
        return None

    def forward(self, x: Tensor) -> Tensor:
        is_long = x.shape[1] >= 8 * _STRETCH and not torch.is_grad_enabled()
        if is_long and (output := self._side_by_side(x)) is not None:
            return output
        return self._steps(x, tuple(x.new_zeros(len(x), size) for size in self.state_sizes))[0]


def _equal_but_for_rounding(a: Tensor, b: Tensor) -> bool:
    return bool(((a - b).abs() <= 16 * torch.finfo(a.dtype).eps * b.abs().amax((0, 1))).all())
