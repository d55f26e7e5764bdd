"""A float graph as a list of scalar instructions, which compiled loops run forward and backward.

Stepped through torch, a feedback loop spends its time in dispatch. Here one instruction handles one
channel of many frames, and a pruned weight costs nothing.
"""

import math
from collections.abc import Collection
from typing import Any, NamedTuple

import numpy as np
import torch
from numpy.typing import NDArray
from torch import Tensor

from dpdforge.hls.graph import Clamp, Function, Graph, Linear, Node, Product, Select, Tap
from dpdforge.model.fused_gru import Floats, kernel, tanh

Indices = NDArray[np.int64]

_WIDTH = 64  # Frames at a time.
_LINEAR, _PRODUCT, _CLAMP, _SELECT, _TAP, _CURVE = range(6)
_CURVES = (
    *("sigmoid", "tanh", "sqrt", "erf", "atan", "sin", "cos"),
    *("exp", "softplus", "rsqrt", "log", "reciprocal"),
)
_SIGMOID, _TANH, _SQRT, _ERF, _ATAN, _SIN, _COS, _EXP = range(8)
_SOFTPLUS, _RSQRT, _LOG, _RECIPROCAL = range(8, 12)
_ZERO, _HALF, _ONE = np.float32(0), np.float32(0.5), np.float32(1)


class Entry(NamedTuple):
    """One number of the Linear that is named `node`: with no `column`, a bias."""

    node: str
    row: int
    column: int | None


class Tape(NamedTuple):
    """An instruction is (kind, result, a, b, c). A row of a Linear sums the terms from a to b."""

    program: Indices
    passes: Indices  # Where each sweep over time starts. A look-ahead needs the last one finished.
    sources: Indices  # The channel that each term reads. A bias reads one that is always 1.
    output: Indices
    channels: int
    first_free: int  # No instruction before this one depends on an entry that can change.


def record(graph: Graph, free: Collection[Entry]) -> tuple[Tape, Floats, dict[Entry, int]]:
    """Return the tape, the factor of each term, and where among those each entry is."""
    program: list[tuple[int, ...]] = []
    terms: list[tuple[int, float]] = []
    passes, places, one = [0], {}, len(graph.owners)

    def instruction(node: Node, n: int) -> tuple[int, int, int, int]:
        first = len(terms)
        match op := node.op:
            case Linear():
                row = [*zip(range(len(op.x)), op.x, op.weight[n], strict=True)]
                for column, source, factor in [*row, (None, one, op.bias[n])]:
                    if factor or (node.name, n, column) in free:
                        places[Entry(node.name, n, column)] = len(terms)
                        terms.append((source, factor))
                return _LINEAR, first, len(terms), 0
            case Product():
                return _PRODUCT, op.a[n], op.b[n], 0
            case Function():
                return _CURVE, op.x[n], _CURVES.index(op.curve), 0
            case Clamp():
                terms.extend([(one, op.low), (one, op.high)])
                return _CLAMP, op.x[n], first, first + 1
            case Select():
                return _SELECT, op.test[n], op.a[n], op.b[n]
            case Tap():
                return _TAP, op.x[n], op.delay, 0
        raise AssertionError(node.name)

    changing, starts = {entry.node for entry in free}, []
    for group in graph.components[1:]:
        if any(node.name in changing for node in group):
            starts.append(len(program))
        for node in group:
            if isinstance(node.op, Tap) and node.op.delay < 0:
                passes.append(len(program))
            for n, channel in enumerate(node.channels):
                kind, *operands = instruction(node, n)
                program.append((kind, channel, *operands))
    sources, factors = zip(*terms, (one, 0.0), strict=True)
    tape = Tape(
        np.array(program),
        np.array([*passes, len(program)]),
        np.array(sources),
        np.array(graph.output),
        one + 1,
        min(starts, default=0),
    )
    return tape, np.array(factors, np.float32), places


@kernel()  # type: ignore[untyped-decorator]
def _rare_curve(curve: int, x: float) -> tuple[float, float]:
    """Return the value and the slope of one of `_CURVES`, as hls/curves.py defines it."""
    if curve == _ERF:
        return math.erf(x), 2 / math.sqrt(math.pi) * math.exp(-x * x)
    if curve == _ATAN:
        return math.atan(x), 1 / (1 + x * x)
    if curve == _SIN:
        return math.sin(x), math.cos(x)
    if curve == _COS:
        return math.cos(x), -math.sin(x)
    if curve == _EXP:
        return math.exp(x), math.exp(x)
    if curve == _SOFTPLUS:
        return max(x, 0) + math.log1p(math.exp(-abs(x))), 1 / (1 + math.exp(-x))
    if curve == _RECIPROCAL and x:
        return 1 / x, -1 / (x * x)
    if x <= 0:
        return 0.0, 0.0
    root = math.sqrt(x)
    if curve == _SQRT:
        return root, 0.5 / root
    return (1 / root, -0.5 / (x * root)) if curve == _RSQRT else (math.log(x), 1 / x)


@kernel()  # type: ignore[untyped-decorator]
def _forward(tape: Tape, factors: Floats, values: Floats) -> None:
    """Fill in `values`, which is `[time, channel, frame]` and holds the input."""
    program, passes, sources = tape.program, tape.passes, tape.sources
    frames = values.shape[2]
    total = np.empty(frames, np.float32)
    for sweep in range(len(passes) - 1):
        for t in range(len(values)):
            v = values[t]
            for i in range(passes[sweep], passes[sweep + 1]):
                kind, y, a, b, c = program[i]
                if kind == _LINEAR:
                    for k in range(frames):
                        total[k] = _ZERO
                    for term in range(a, b):
                        factor, source = factors[term], sources[term]
                        for k in range(frames):
                            total[k] += factor * v[source, k]
                elif kind == _PRODUCT:
                    for k in range(frames):
                        total[k] = v[a, k] * v[b, k]
                elif kind == _CLAMP:
                    for k in range(frames):
                        total[k] = min(max(v[a, k], factors[b]), factors[c])
                elif kind == _SELECT:
                    for k in range(frames):
                        yes, no = v[b, k], v[c, k]
                        total[k] = yes if v[a, k] >= 0 else no
                elif kind == _TAP:
                    for k in range(frames):
                        total[k] = values[t - b, a, k] if 0 <= t - b < len(values) else _ZERO
                elif b == _SIGMOID:
                    for k in range(frames):
                        total[k] = _HALF + _HALF * tanh(_HALF * v[a, k])
                elif b == _TANH:
                    for k in range(frames):
                        total[k] = tanh(v[a, k])
                else:
                    for k in range(frames):
                        total[k] = _rare_curve(b, v[a, k])[0]
                for k in range(frames):
                    v[y, k] = total[k]


@kernel()  # type: ignore[untyped-decorator]
def _backward(tape: Tape, factors: Floats, values: Floats, slopes: Floats) -> Floats:
    """Carry `slopes` from the output as far back as it matters. Return those of the factors."""
    program, passes, sources = tape.program, tape.passes, tape.sources
    frames = values.shape[2]
    of_factors = np.zeros((len(factors), frames), np.float32)
    own = np.empty(frames, np.float32)
    for sweep in range(len(passes) - 2, -1, -1):
        for t in range(len(values) - 1, -1, -1):
            v, d = values[t], slopes[t]
            for i in range(passes[sweep + 1] - 1, max(passes[sweep], tape.first_free) - 1, -1):
                kind, y, a, b, c = program[i]
                for k in range(frames):
                    own[k] = d[y, k]
                if kind == _LINEAR:
                    for term in range(a, b):
                        factor, source = factors[term], sources[term]
                        for k in range(frames):
                            d[source, k] += factor * own[k]
                        for k in range(frames):
                            of_factors[term, k] += v[source, k] * own[k]
                elif kind == _PRODUCT:
                    for k in range(frames):
                        d[a, k] += own[k] * v[b, k]
                    for k in range(frames):
                        d[b, k] += own[k] * v[a, k]
                elif kind == _CLAMP:
                    for k in range(frames):
                        d[a, k] += own[k] * (v[a, k] == v[y, k])
                elif kind == _SELECT:
                    for k in range(frames):
                        d[b, k] += own[k] * (v[a, k] >= 0)
                    for k in range(frames):
                        d[c, k] += own[k] * (v[a, k] < 0)
                elif kind == _TAP:
                    if 0 <= t - b < len(values):
                        for k in range(frames):
                            slopes[t - b, a, k] += own[k]
                elif b == _SIGMOID:
                    for k in range(frames):
                        d[a, k] += own[k] * v[y, k] * (_ONE - v[y, k])
                elif b == _TANH:
                    for k in range(frames):
                        d[a, k] += own[k] * (_ONE - v[y, k] * v[y, k])
                else:
                    for k in range(frames):
                        d[a, k] += own[k] * _rare_curve(b, v[a, k])[1]
    summed: Floats = of_factors.sum(1)
    return summed


class _Play(torch.autograd.Function):
    @staticmethod
    def forward(ctx: Any, x: Tensor, factors: Tensor, tape: Tape) -> Tensor:
        values = np.empty((x.shape[1], tape.channels, len(x)), np.float32)
        values[:, :2], values[:, -1] = x.numpy().transpose(1, 2, 0), 1
        _forward(tape, factors.numpy(), values)
        ctx.kept = tape, factors.numpy(), values
        return torch.from_numpy(values[:, tape.output].transpose(2, 0, 1))

    @staticmethod
    def backward(ctx: Any, *of_output: Tensor) -> tuple[None, Tensor, None]:
        tape, factors, values = ctx.kept
        slopes = np.zeros_like(values)
        for channel, slope in zip(tape.output, of_output[0].numpy().T, strict=True):
            slopes[:, channel] += slope
        return None, torch.from_numpy(_backward(tape, factors, values, slopes)), None


def play(tape: Tape, factors: Tensor, x: Tensor) -> Tensor:
    """Run frames of `[frame, time, 2]`. Gradients reach only the factors that are free."""
    parts = x.split(_WIDTH)
    return torch.cat([_Play.apply(part, factors, tape) for part in parts])  # type: ignore[no-untyped-call]
