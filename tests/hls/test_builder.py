"""The interpreter against Python's own integers, and the ranges that the builder claims."""

import numpy as np
import pytest

from dpdforge.hls.builder import NetlistBuilder
from dpdforge.hls.golden import golden, to_words
from dpdforge.hls.interpreter import Interpreter
from dpdforge.hls.netlist import SAMPLE_I, SAMPLE_Q, Range, Table
from dpdforge.hls.netlist_file import load_netlist, save_netlist
from support.netlists import (
    OPERATIONS,
    assert_never_wraps,
    design_of,
    operation_netlist,
    random_words,
)

SQUARES = Table("squares", tuple(n * n for n in range(64)))
MEANINGS = {
    "add": (lambda b, i, q: b.add(b.shift(i, -3), b.shift(q, -2)), lambda i, q: i // 8 + q // 4),
    "subtract": (lambda b, i, q: b.add(i, q, subtract=True), lambda i, q: i - q),
    "wire": (lambda b, i, q: b.shift(b.shift(i, -5), 2), lambda i, q: i // 32 * 4),
    "multiply": (lambda b, i, q: b.multiply(i, q, i), lambda i, q: i * q + i),
    "multiply wide": (
        lambda b, i, q: b.multiply(b.multiply(i, q), b.shift(b.multiply(i, i), -6)),
        lambda i, q: i * q * (i * i // 64),
    ),
    "clamp": (lambda b, i, q: b.clamp(i, -7, 900), lambda i, q: i.clip(-7, 900)),
    "low": (lambda b, i, q: b.low(i, 5), lambda i, q: i % 32),
    "mirror": (lambda b, i, q: b.mirror(q, i, -1), lambda i, q: np.where(q < 0, -1 - i, i)),
    "select": (lambda b, i, q: b.select(q, i, q), lambda i, q: np.where(q >= 0, i, q)),
    "lookup": (lambda b, i, q: b.lookup(b.low(i, 6), SQUARES), lambda i, q: (i % 64) ** 2),
    "delay": (lambda b, i, q: b.delay(i, 2), lambda i, q: np.r_[0, 0, i[:-2]]),
}


def one_window(words):
    return np.pad(words, ((0, 0), (0, 2)))[None]


@pytest.mark.parametrize("name", MEANINGS)
def test_meaning(name):
    build, meaning = MEANINGS[name]
    b, words = NetlistBuilder(), random_words(500)
    result = build(b, SAMPLE_I, SAMPLE_Q)
    netlist = b.finish([result, b.shift(result, -50)])
    # The output saturates, so the value before it is watched.
    source = netlist.values[netlist.output[0].value].op
    watched = source.x if b.range_of(result).signed_bits > 16 else netlist.output[0]
    actual = Interpreter(netlist, [watched])(one_window(words))[0, :, 0]
    assert np.array_equal(actual, meaning(*words.astype(np.int64).T))


@pytest.mark.parametrize("seed", range(5))
def test_no_value_leaves_its_range(seed):
    assert_never_wraps(operation_netlist(OPERATIONS, seed))


def test_a_blend_of_two_values_needs_no_clamp():
    b = NetlistBuilder()
    state, new, share = b.state(Range(-(2**15), 2**15 - 1)), SAMPLE_I, b.low(SAMPLE_Q, 10)
    blend = b.multiply(b.add(state, new, subtract=True), share, b.shift(new, 10))
    assert b.range_of(b.shift(blend, -10)) == b.range_of(state)


def test_output_saturates():
    b = NetlistBuilder()
    netlist = b.finish([b.shift(SAMPLE_I, 3), b.add(SAMPLE_I, SAMPLE_Q)])
    words = np.array([[32767, 32767], [-32768, -32768], [5, -9]], np.int16)
    output = golden(netlist, design_of(netlist).plan, words)
    assert output.tolist() == [[32767, 32767], [-32768, -32768], [40, -4]]


def test_words_round_half_up_then_saturate():
    signal = np.array([0.5 - 0.5j, 1.5 - 1.5j, 1e9 - 1e9j]) / 2**14
    assert to_words(signal, 14).tolist() == [[1, 0], [2, -1], [32767, -32768]]


def test_file_keeps_everything(tmp_path):
    netlist = operation_netlist(OPERATIONS, seed=0)
    save_netlist(netlist, tmp_path / "graph.json")
    assert load_netlist(tmp_path / "graph.json") == netlist
