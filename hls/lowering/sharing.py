"""Finds the partial sums that several rows of a constant matrix can share, with alkaid."""

from collections import Counter
from functools import lru_cache
from typing import NamedTuple

import numpy as np
from alkaid.cmvm import cmvm_solve

from dpdforge.hls.statistics import Floats

_INPUT, _ADD, _SUBTRACT = -1, 0, 1  # alkaid's opcodes.


class Digit(NamedTuple):
    """`sign * 2**exponent` times a source: an input, or after the inputs a shared sum."""

    source: int
    exponent: int
    sign: int


class Sums(NamedTuple):
    shared: list[list[Digit]]
    rows: list[list[Digit]]


def share(matrix: Floats) -> Sums:
    """Express `matrix @ x` as sums of digits, leaving the order within each sum open."""
    if not matrix.any():
        return Sums([], [[] for _ in matrix])
    return _solved(matrix.T.astype(np.float32).tobytes(), matrix.shape[1])


@lru_cache(32)  # Pruned weights come out the same in most trials of a search.
def _solved(weights: bytes, inputs: int) -> Sums:
    kernel = np.frombuffer(weights, np.float32).reshape(inputs, -1).copy()
    adders, wiring = cmvm_solve(kernel, decompose_dc=-1, search_all_decompose_dc=False)
    uses = Counter([*adders.out_idxs, *(index for op in adders.ops for index in op.addr)])
    shared: list[list[Digit]] = []
    digits: dict[int, list[Digit]] = {-1: []}

    def scaled(index: int, exponent: int, sign: int) -> list[Digit]:
        return [Digit(d.source, d.exponent + exponent, d.sign * sign) for d in digits[index]]

    for index, op in enumerate(adders.ops):
        if op.opcode == _INPUT:
            digits[index] = [Digit(op.data[0], adders.inp_shifts[op.data[0]], 1)]
            continue
        sign = {_ADD: 1, _SUBTRACT: -1}[op.opcode]
        digits[index] = digits[op.addr[0]] + scaled(op.addr[1], op.data[0], sign)
        if uses[index] > 1:
            shared.append(digits[index])
            digits[index] = [Digit(inputs + len(shared) - 1, 0, 1)]

    result = Sums(shared, [])
    for index, exponent, negated in zip(
        wiring.out_idxs, wiring.out_shifts, wiring.out_negs, strict=True
    ):
        at = wiring.ops[index].data[0]
        exponent += wiring.inp_shifts[at] + adders.out_shifts[at]
        sign = -1 if negated != adders.out_negs[at] else 1
        result.rows.append(scaled(adders.out_idxs[at], exponent, sign) if index >= 0 else [])
    assert np.array_equal(_matrix(result, inputs), kernel.T), "alkaid's result was misread"
    return result


def _matrix(sums: Sums, inputs: int) -> Floats:
    vectors = list(np.eye(inputs))
    for digits in (*sums.shared, *sums.rows):
        parts = (d.sign * 2.0**d.exponent * vectors[d.source] for d in digits)
        vectors.append(sum(parts, np.zeros(inputs)))
    return np.array(vectors[inputs + len(sums.shared) :])
