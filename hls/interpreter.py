"""Runs an integer graph. This file defines the result that every back end must match."""

from collections.abc import Iterator, Sequence
from itertools import accumulate
from typing import Any, NamedTuple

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
from dpdforge.hls.simd import WIDTH, clip, load, store, where_negative, widened, without_low_bits

_CONSTANT, _COEFFICIENT, _RECALL, _ADD, _SUBTRACT, _MULTIPLY, _CLAMP, _MASK, _MIRROR = range(9)
_SELECT, _LOOKUP, _SHIFT, _STORE, _WATCH = range(9, 14)
_I, _Q, _OUTSIDE, _STEP, _BANK = (
    WIDTH * port.value for port in (SAMPLE_I, SAMPLE_Q, OUTSIDE, STEP, BANK)
)
_ZERO = Term(-1)  # A register that nothing writes.
_CACHE_LINE = 64
_REORDERED = 256  # Instructions at a time. More would need more registers than the cache holds.

Bank = NDArray[np.int64]  # A word for each of a graph's coefficients.
Banks = tuple[Bank, Bank]
_Integers = NDArray[np.int32] | NDArray[np.int64]


class _Instruction(NamedTuple):
    kind: int
    result: int | None
    reads: Sequence[Term]
    p: int = 0
    q: int = 0


@njit(inline="always")  # type: ignore[untyped-decorator]
def _term(r: _Integers, operand: _Integers) -> Any:
    return load(r, operand[0]) >> operand[1]


@njit(inline="always")  # type: ignore[untyped-decorator]
def _perform(
    run: _Integers, tables: _Integers, r: _Integers, step: int, watched: NDArray[np.int64], n: int
) -> None:
    """Carry out instructions of one kind: rows of (kind, result, p, q) and three operands."""
    kind, y, p, q = run[0, 0], run[:, 1], run[:, 2], run[:, 3]
    a, b, c, each = run[:, 4:6], run[:, 6:8], run[:, 8:10], range(len(run))
    if kind == _ADD:
        for i in each:
            store(r, y[i], _term(r, a[i]) + _term(r, b[i]))
    elif kind == _SUBTRACT:
        for i in each:
            store(r, y[i], _term(r, a[i]) - _term(r, b[i]))
    elif kind == _MULTIPLY:
        for i in each:
            product = widened(_term(r, a[i])) * widened(_term(r, b[i]))
            total = product + (widened(_term(r, c[i])) << q[i])
            store(r, y[i], without_low_bits(total, p[i]))
    elif kind == _CONSTANT:
        for i in each:
            store(r, y[i], p[i])
    elif kind == _COEFFICIENT:
        for i in each:
            store(r, y[i], where_negative(load(r, a[i, 0]), q[i], p[i]))
    elif kind == _CLAMP:
        for i in each:
            store(r, y[i], clip(_term(r, a[i]), p[i], q[i]))
    elif kind == _MIRROR:
        for i in each:
            store(r, y[i], _term(r, b[i]) ^ where_negative(load(r, a[i, 0]), p[i], 0))
    elif kind == _SELECT:
        for i in each:
            store(r, y[i], where_negative(load(r, a[i, 0]), _term(r, c[i]), _term(r, b[i])))
    elif kind == _SHIFT:
        for i in each:
            store(r, y[i], load(r, a[i, 0]) << p[i])
    elif kind == _MASK:
        for i in each:
            store(r, y[i], _term(r, a[i]) & p[i])
    elif kind == _LOOKUP:
        for i in each:
            store(r, y[i], _term(r, a[i]) + p[i])
            for k in range(np.uint64(y[i]), np.uint64(y[i] + n)):
                r[k] = tables[np.uint64(r[k])]
    elif kind == _RECALL:
        for i in each:
            store(r, y[i], load(r, p[i] + step % q[i] * WIDTH))
    elif kind == _STORE:
        for i in each:
            store(r, p[i] + step % q[i] * WIDTH, _term(r, a[i]))
    else:
        for i in each:
            store(r, y[i], _term(r, a[i]))
            for k in range(n):
                watched[k, step, p[i]] = r[y[i] + k]


@njit(cache=True, nogil=True, _nrt=False, error_model="numpy")  # type: ignore[untyped-decorator]
def _execute(
    program: _Integers,
    starts: NDArray[np.intp],
    tables: _Integers,
    r: _Integers,
    last_step: int,
    windows: NDArray[np.int16],
    watched: NDArray[np.int64],
) -> None:
    """Run WIDTH blocks at a time. `r` has that many words for each register and each delay."""
    for first in range(0, len(windows), WIDTH):
        n = min(WIDTH, len(windows) - first)
        for step in range(windows.shape[1]):
            for k in range(n):
                r[_I + k], r[_Q + k] = windows[first + k, step, 0], windows[first + k, step, 1]
                r[_OUTSIDE + k] = windows[first + k, step, 2]
                r[_BANK + k] = windows[first + k, step, 3]
            store(r, _STEP, min(step, last_step))
            for run in range(len(starts) - 1):
                _perform(
                    program[starts[run] : starts[run + 1]], tables, r, step, watched[first:], n
                )


def _shifted_apart(instructions: list[_Instruction]) -> list[_Instruction]:
    """Make each shift to the left an instruction. They are rare, and would slow every operand."""
    apart: list[_Instruction] = []
    for each in instructions:
        reads = [*each.reads]
        for n, (value, shift) in enumerate(reads):
            if shift > 0 and n == 2 and each.kind == _MULTIPLY:
                reads[n], each = Term(value), each._replace(q=shift)
            elif shift > 0:
                reads[n] = Term(_ZERO.value - 1 - len(apart))
                apart.append(_Instruction(_SHIFT, reads[n].value, [Term(value)], shift))
        apart.append(each._replace(reads=reads))
    return apart


def _in_runs(body: list[_Instruction]) -> Iterator[_Instruction]:
    """Bring like instructions together: each change of kind is a branch that is hard to guess."""
    for first in range(0, len(body), _REORDERED):
        part, depth = body[first : first + _REORDERED], dict[int | None, int]()
        for each in part:
            depth[each.result] = 1 + max((depth.get(t.value, 0) for t in each.reads), default=-1)
        depth[None] = len(part)  # What is stored and watched keeps its place at the end.
        yield from sorted(part, key=lambda each: (depth[each.result], each.kind))


def _instructions(
    netlist: Netlist, watch: Sequence[Term], banks: Banks | None
) -> list[_Instruction]:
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
                kind, p = _MASK, -1
            case Add():
                kind = _SUBTRACT if op.subtract else _ADD
            case Multiply():
                kind = _MULTIPLY
            case Clamp():
                kind, p, q = _CLAMP, op.low, op.high
            case Low():
                kind, p = _MASK, (1 << op.bits) - 1
            case Mirror():
                kind, p = _MIRROR, op.mask
            case Select():
                kind = _SELECT
            case Lookup():
                kind, p = _LOOKUP, starts[op.table]
            case Delay():
                stores.append(_Instruction(_STORE, None, reads, rows, op.steps))
                kind, reads, p, q = _RECALL, [], rows, op.steps
                rows += op.steps
        if kind in (_MIRROR, _SELECT):  # Only the test's sign is read.
            reads[0] = Term(reads[0].value, -32)
        body.append(_Instruction(kind, index, reads, p, q))
    return [*body, *stores, *(_Instruction(_WATCH, None, [t], n) for n, t in enumerate(watch))]


def _narrowed(netlist: Netlist, instructions: list[_Instruction]) -> list[_Instruction] | None:
    """Drop the bits of each product that nothing reads, if all words then fit in 32 bits."""
    dropped = {i.result: 32 for i in instructions if i.kind == _MULTIPLY}
    for term in (term for i in instructions for term in i.reads if term.value in dropped):
        dropped[term.value] = min(dropped[term.value], max(-term.shift, 0))
    bits = [value.range.signed_bits for value in netlist.values]
    if any(width - dropped.get(index, 0) > 32 for index, width in enumerate(bits)):
        return None
    narrowed = []
    for kind, result, reads, p, q in instructions:
        held = reads[:2] if kind == _MULTIPLY else reads  # An addend is widened first.
        if any(bits[value] + shift > 32 for value, shift in held) or abs(p) >= 2**31:
            return None
        reads = [Term(value, shift + dropped.get(value, 0)) for value, shift in reads]
        narrowed.append(_Instruction(kind, result, reads, dropped.get(result, p), q))
    return narrowed


def _assemble(instructions: list[_Instruction], bits: int) -> tuple[_Integers, int]:
    """Give each value a register that is reused after its last read, to stay in the cache.

    Returns the program, and the words that its delays and registers take.
    """
    last_read = {term.value: n for n, i in enumerate(instructions) for term in i.reads}
    register = {port: port for port in range(PORTS)} | {_ZERO.value: PORTS}
    scratch, delays = PORTS + 1, PORTS + 2
    count = delays + sum(i.q for i in instructions if i.kind == _STORE)
    free: list[int] = []
    program = []
    for n, (kind, result, reads, p, q) in enumerate(instructions):
        operands = []
        for value, shift in (*reads, _ZERO, _ZERO, _ZERO)[:3]:
            operands += [WIDTH * register[value], min(-shift, bits - 1)]
        free += [
            register[v]
            for v in {t.value for t in reads}
            if last_read[v] == n and register[v] > PORTS
        ]
        if result is not None:
            register[result] = free.pop() if free else (count := count + 1) - 1
        target = WIDTH * (scratch if result is None else register[result])
        p = WIDTH * (delays + p) if kind in (_RECALL, _STORE) else p
        program.append([kind, target, p, q, *operands])
    return np.array(program, f"int{bits}"), WIDTH * count


class Interpreter:
    """Runs `netlist` and records the terms in `watch`. `banks` default to the trained words."""

    def __init__(self, netlist: Netlist, watch: Sequence[Term], banks: Banks | None = None) -> None:
        instructions = _instructions(netlist, watch, banks)
        narrow = _narrowed(netlist, instructions)
        ordered = [*_in_runs(_shifted_apart(narrow or instructions))]
        self._program, self._words = _assemble(ordered, 32 if narrow else 64)
        self._starts = np.flatnonzero(np.diff(self._program[:, 0], prepend=-1, append=-1))
        entries = [entry for table in netlist.tables for entry in table.entries]
        self._tables = np.array(entries, np.int64).astype(self._program.dtype)
        self._last_step, self._count = netlist.range_of(STEP).high, len(watch)

    def __call__(self, windows: NDArray[np.int16]) -> NDArray[np.int64]:
        """Map `[block, step, (i, q, outside, bank)]` to `[block, step, term]`."""
        watched = np.empty((*windows.shape[:2], self._count), np.int64)
        memory = np.zeros(self._words + _CACHE_LINE, self._program.dtype)
        aligned = memory[-memory.ctypes.data % _CACHE_LINE // memory.itemsize :]
        given = np.require(windows, np.int16, ["C", "W"])
        _execute(
            self._program, self._starts, self._tables, aligned, self._last_step, given, watched
        )
        return watched
