"""Runs an integer graph. This file defines the result that every back end must match."""

from collections.abc import Sequence
from itertools import accumulate

import numpy as np
from numba import njit
from numpy.typing import NDArray

from dpdforge.hls.netlist import (
    BANK,
    OUTSIDE,
    PORTS,
    SAMPLE_I,
    SAMPLE_Q,
    STEP,
    Add,
    Clamp,
    Coefficient,
    Constant,
    Delay,
    Lookup,
    Low,
    Mirror,
    Multiply,
    Netlist,
    Port,
    Select,
    Term,
    Wire,
    terms,
)

_CONSTANT, _WIRE, _ADD, _SUBTRACT, _MULTIPLY, _CLAMP, _LOW, _MIRROR, _SELECT, _LOOKUP = range(10)
_COEFFICIENT, _RECALL, _STORE, _WATCH = range(10, 14)
_I, _Q, _OUTSIDE, _STEP, _BANK = (port.value for port in (SAMPLE_I, SAMPLE_Q, OUTSIDE, STEP, BANK))
_ZERO = Term(-1)  # The last register, which nothing writes.
_SIDE_BY_SIDE = 128  # Blocks at a time: enough to fill the vector units, few enough for the cache.

Bank = NDArray[np.int64]  # A word for each of a graph's coefficients.
Banks = tuple[Bank, Bank]
_Instruction = tuple[int, int | None, Sequence[Term], int, int]


@njit(cache=True, nogil=True)  # type: ignore[untyped-decorator]
def _execute(
    program: NDArray[np.int64],
    tables: NDArray[np.int64],
    sizes: tuple[int, int, int],
    windows: NDArray[np.int16],
    watched: NDArray[np.int64],
) -> None:
    registers, memory_rows, last_step = sizes
    for first in range(0, len(windows), _SIDE_BY_SIDE):
        n = min(_SIDE_BY_SIDE, len(windows) - first)
        r = np.zeros((registers, n), np.int64)
        memory = np.zeros((memory_rows, n), np.int64)
        for step in range(windows.shape[1]):
            for k in range(n):
                r[_I, k], r[_Q, k], r[_OUTSIDE, k], r[_BANK, k] = windows[first + k, step]
                r[_STEP, k] = min(step, last_step)
            for i in range(len(program)):
                kind, y, a, al, ar, b, bl, br, c, cl, cr, p, q = program[i]
                if kind == _ADD:
                    for k in range(n):
                        r[y, k] = (r[a, k] << al >> ar) + (r[b, k] << bl >> br)
                elif kind == _SUBTRACT:
                    for k in range(n):
                        r[y, k] = (r[a, k] << al >> ar) - (r[b, k] << bl >> br)
                elif kind == _MULTIPLY:
                    for k in range(n):
                        product = (r[a, k] << al >> ar) * (r[b, k] << bl >> br)
                        r[y, k] = product + (r[c, k] << cl >> cr)
                elif kind == _CLAMP:
                    for k in range(n):
                        r[y, k] = min(max(r[a, k] << al >> ar, p), q)
                elif kind == _MIRROR:
                    for k in range(n):
                        r[y, k] = (r[b, k] << bl >> br) ^ (p if r[a, k] < 0 else 0)
                elif kind == _SELECT:
                    for k in range(n):
                        r[y, k] = r[c, k] << cl >> cr if r[a, k] < 0 else r[b, k] << bl >> br
                elif kind == _LOOKUP:
                    for k in range(n):
                        r[y, k] = tables[p + (r[a, k] << al >> ar)]
                elif kind in (_WIRE, _LOW):
                    for k in range(n):
                        r[y, k] = (r[a, k] << al >> ar) & p
                elif kind == _CONSTANT:
                    r[y] = p
                elif kind == _COEFFICIENT:
                    for k in range(n):
                        r[y, k] = q if r[a, k] < 0 else p
                elif kind == _RECALL:
                    for k in range(n):
                        r[y, k] = memory[p + step % q, k]
                elif kind == _STORE:
                    for k in range(n):
                        memory[p + step % q, k] = r[a, k] << al >> ar
                else:
                    for k in range(n):
                        watched[first + k, step, p] = r[a, k] << al >> ar


def _instructions(
    netlist: Netlist, watch: Sequence[Term], banks: Banks | None
) -> tuple[list[_Instruction], int]:
    """Return (kind, result, operands, parameter, parameter) in order, and the delays' rows."""
    starts = [0, *accumulate(len(table.entries) for table in netlist.tables)]
    body: list[_Instruction] = []
    stores: list[_Instruction] = []
    rows, words = 0, banks and zip(*banks, strict=True)
    for index, value in enumerate(netlist.values):
        op, reads, p, q = value.op, [*terms(value.op)], 0, 0
        match op:
            case Port():
                continue
            case Constant():
                kind, p = _CONSTANT, op.number
            case Coefficient():
                kind, (p, q) = _COEFFICIENT, next(words) if words else (op.trained, op.trained)
            case Wire():
                kind, p = _WIRE, -1
            case Add():
                kind = _SUBTRACT if op.subtract else _ADD
            case Multiply():
                kind = _MULTIPLY
            case Clamp():
                kind, p, q = _CLAMP, op.low, op.high
            case Low():
                kind, p = _LOW, (1 << op.bits) - 1
            case Mirror():
                kind, p = _MIRROR, op.mask
            case Select():
                kind = _SELECT
            case Lookup():
                kind, p = _LOOKUP, starts[op.table]
            case Delay():
                stores.append((_STORE, None, reads, rows, op.steps))
                kind, reads, p, q = _RECALL, [], rows, op.steps
                rows += op.steps
        body.append((kind, index, reads, p, q))
    return [*body, *stores, *((_WATCH, None, [t], n, 0) for n, t in enumerate(watch))], rows


def _assemble(instructions: list[_Instruction]) -> tuple[NDArray[np.int64], int]:
    """Give each value a register that is reused after its last read, to stay in the cache."""
    last_read = {t.value: n for n, (_, _, reads, _, _) in enumerate(instructions) for t in reads}
    register = {port: port for port in (*range(PORTS), _ZERO.value)}
    free: list[int] = []
    count = PORTS
    program = []
    for n, (kind, result, reads, p, q) in enumerate(instructions):
        if result is not None:
            register[result] = free.pop() if free else (count := count + 1) - 1
        row = [kind, 0 if result is None else register[result]]
        for value, shift in (*reads, _ZERO, _ZERO, _ZERO)[:3]:
            row += [register[value], max(shift, 0), min(max(-shift, 0), 63)]
        program.append([*row, p, q])
        free += [register[v] for v in {t.value for t in reads} if last_read[v] == n and v >= PORTS]
    array = np.array(program, np.int64)
    operands = array[:, 2:11:3]
    operands[operands < 0] = count
    return array, count + 1


class Interpreter:
    """Runs `netlist` and records the terms in `watch`. `banks` default to the trained words."""

    def __init__(self, netlist: Netlist, watch: Sequence[Term], banks: Banks | None = None) -> None:
        instructions, rows = _instructions(netlist, watch, banks)
        self._program, registers = _assemble(instructions)
        self._tables = np.array([e for table in netlist.tables for e in table.entries], np.int64)
        self._sizes = (registers, rows, netlist.range_of(STEP).high)
        self._count = len(watch)

    def __call__(self, windows: NDArray[np.int16]) -> NDArray[np.int64]:
        """Map `[block, step, (i, q, outside, bank)]` to `[block, step, term]`."""
        watched = np.empty((*windows.shape[:2], self._count), np.int64)
        _execute(self._program, self._tables, self._sizes, np.ascontiguousarray(windows), watched)
        return watched
