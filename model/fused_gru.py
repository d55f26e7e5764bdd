"""`nn.GRU` on a CPU, with the loop over time compiled.

At a predistorter's size torch spends most of a step dispatching its twenty small operations. Here
a step is two matrix products and one pass over the gates. Inside the kernels the batch is the last
axis, so that pass vectorises whatever the hidden size, and a row of ones carries the biases.
"""

from collections.abc import Iterator
from contextlib import contextmanager
from functools import partial
from typing import Any

import numpy as np
import torch
from numba import njit
from numpy.typing import NDArray
from torch import Tensor, nn

Floats = NDArray[np.float32]

kernel = partial(njit, cache=True, nogil=True, fastmath={"contract"}, error_model="numpy")
_ONE, _HALF, _FLAT = np.float32(1), np.float32(0.5), np.float32(9)
# A minimax fit of tanh(x) / x as a ratio of polynomials in x * x, up to _FLAT.
_NUMERATOR = np.array([1, 0.133839799, 0.0034989957, 2.06612567e-05, 1.34198145e-08], np.float32)
_DENOMINATOR = np.array([1, 0.467173014, 0.0258902049, 0.000329103777, 7.80472619e-07], np.float32)


@kernel(inline="always")  # type: ignore[untyped-decorator]
def tanh(x: np.float32) -> np.float32:
    """A call to libm would keep the loops below from vectorising."""
    x = -_FLAT if x < -_FLAT else _FLAT if x > _FLAT else x
    s = x * x
    a, b = _NUMERATOR, _DENOMINATOR
    above = (((a[4] * s + a[3]) * s + a[2]) * s + a[1]) * s + a[0]
    below = (((b[4] * s + b[3]) * s + b[2]) * s + b[1]) * s + b[0]
    return np.float32(x * above / below)


@kernel()  # type: ignore[untyped-decorator]
def _forward(
    x: Floats, w_input: Floats, w_state: Floats, depth: int
) -> tuple[Floats, Floats, Floats, Floats]:
    """Return the output, then the inputs, states and gates of the last `depth` steps."""
    batch, time, features = x.shape
    hidden = len(w_state) // 3
    size = hidden * batch
    output = np.empty((batch, time, hidden), np.float32)
    inputs = np.ones((depth, features + 1, batch), np.float32)
    states = np.empty((depth + 1, hidden + 1, batch), np.float32)
    gates = np.empty((depth, 4, size), np.float32)
    states[0], states[:, hidden] = 0, 1
    from_input = np.empty((3 * hidden, batch), np.float32)
    from_state = np.empty((3 * hidden, batch), np.float32)
    p, q = from_input.reshape(3, size), from_state.reshape(3, size)
    for t in range(time):
        now, old, new = inputs[t % depth], states[t % (depth + 1)], states[(t + 1) % (depth + 1)]
        for b in range(batch):
            for f in range(features):
                now[f, b] = x[b, t, f]
        np.dot(w_input, now, from_input)
        np.dot(w_state, old, from_state)
        kept, h, h_next = gates[t % depth], old.reshape(-1), new.reshape(-1)
        for gate in range(2):
            for i in range(size):
                kept[gate, i] = _HALF + _HALF * tanh(_HALF * (p[gate, i] + q[gate, i]))
        for i in range(size):
            kept[2, i] = tanh(p[2, i] + kept[0, i] * q[2, i])
        for i in range(size):
            kept[3, i] = q[2, i]
        for i in range(size):
            h_next[i] = kept[2, i] + kept[1, i] * (h[i] - kept[2, i])
        for b in range(batch):
            for j in range(hidden):
                output[b, t, j] = new[j, b]
    return output, inputs, states, gates


@kernel()  # type: ignore[untyped-decorator]
def _backward(
    d_output: Floats,
    w_input: Floats,
    w_state: Floats,
    inputs: Floats,
    states: Floats,
    gates: Floats,
    learning: bool,
) -> tuple[Floats, Floats, Floats]:
    """Return the gradients of the input and, if `learning`, of the two matrices."""
    batch, time, hidden = d_output.shape
    features, size = inputs.shape[1] - 1, hidden * batch
    d_x = np.empty((batch, time, features), np.float32)
    d_w_input, d_w_state = np.zeros_like(w_input), np.zeros_like(w_state)
    to_input, to_state = w_input[:, :features].T.copy(), w_state[:, :hidden].T.copy()
    d_now = np.empty((features, batch), np.float32)
    d_state = np.zeros((hidden, batch), np.float32)
    d_fed_back = np.zeros((hidden, batch), np.float32)
    d_from_input = np.empty((3 * hidden, batch), np.float32)
    d_from_state = np.empty((3 * hidden, batch), np.float32)
    d_h, d_p, d_q = (
        d_state.reshape(-1),
        d_from_input.reshape(3, size),
        d_from_state.reshape(3, size),
    )
    for t in range(time - 1, -1, -1):
        for b in range(batch):
            for j in range(hidden):
                d_state[j, b] += d_fed_back[j, b] + d_output[b, t, j]
        h, kept = states[t].reshape(-1), gates[t]
        r, z, n, q = kept[0], kept[1], kept[2], kept[3]
        for i in range(size):
            d_p[2, i] = d_h[i] * (_ONE - z[i]) * (_ONE - n[i] * n[i])
        for i in range(size):
            d_p[1, i] = d_q[1, i] = d_h[i] * (h[i] - n[i]) * z[i] * (_ONE - z[i])
        for i in range(size):
            d_q[2, i] = d_p[2, i] * r[i]
        for i in range(size):
            d_p[0, i] = d_q[0, i] = d_q[2, i] * q[i] * (_ONE - r[i])
        for i in range(size):
            d_h[i] *= z[i]
        np.dot(to_state, d_from_state, d_fed_back)
        np.dot(to_input, d_from_input, d_now)
        for b in range(batch):
            for f in range(features):
                d_x[b, t, f] = d_now[f, b]
        if learning:
            d_w_input += np.dot(d_from_input, inputs[t].T)
            d_w_state += np.dot(d_from_state, states[t].T)
    return d_x, d_w_input, d_w_state


class _Layer(torch.autograd.Function):
    @staticmethod
    def forward(ctx: Any, x: Tensor, w_input: Tensor, w_state: Tensor) -> Tensor:
        depth = x.shape[1] if any(ctx.needs_input_grad) else 1
        weights = w_input.numpy(), w_state.numpy()
        output, *kept = _forward(x.contiguous().numpy(), *weights, depth)
        ctx.kept = (*weights, *kept)
        return torch.from_numpy(output)

    @staticmethod
    def backward(ctx: Any, *d_output: Tensor) -> tuple[Tensor, ...]:
        learning = any(ctx.needs_input_grad[1:])
        gradients = _backward(d_output[0].contiguous().numpy(), *ctx.kept, learning)
        return tuple(map(torch.from_numpy, gradients))


def _run(gru: nn.GRU, x: Tensor, hx: Tensor | None = None) -> tuple[Tensor, Tensor]:
    plain = gru.batch_first and not gru.bidirectional and not gru.dropout and hx is None
    if not (plain and x.is_cpu and x.dtype == torch.float32 and x.ndim == 3 and x.numel()):
        return nn.GRU.forward(gru, x, hx)
    last = []
    for layer in range(gru.num_layers):
        matrices = []
        for side in ("ih", "hh"):
            weight = getattr(gru, f"weight_{side}_l{layer}")
            bias = getattr(gru, f"bias_{side}_l{layer}") if gru.bias else torch.zeros(len(weight))
            matrices.append(torch.column_stack([weight, bias]))
        x = _Layer.apply(x, *matrices)  # type: ignore[no-untyped-call]
        last.append(x[:, -1])
    return x, torch.stack(last)


@contextmanager
def fused_grus(*modules: nn.Module) -> Iterator[None]:
    """Within this block, every `nn.GRU` in `modules` runs on the kernels above where it can."""
    layers = {layer for module in modules for layer in module.modules()}
    grus = [gru for gru in layers if type(gru) is nn.GRU and "forward" not in vars(gru)]
    for gru in grus:
        vars(gru)["forward"] = partial(_run, gru)
    try:
        yield
    finally:
        for gru in grus:
            del vars(gru)["forward"]
