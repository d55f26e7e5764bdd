"""Seeded integer graphs and input streams for checking the back ends against the interpreter."""

import numpy as np

from dpdforge.hls.builder import NetlistBuilder
from dpdforge.hls.design import Design
from dpdforge.hls.interpreter import Interpreter
from dpdforge.hls.netlist import BANK_LAYER, SAMPLE_I, SAMPLE_Q, Range, Table, Term
from dpdforge.hls.plan import StreamPlan

OPERATIONS = ["wire", "add", "multiply", "clamp", "low", "mirror", "select", "lookup", "delay"]


def _operand(b, rng):
    """Some bits of the input, signed or not, perhaps with an offset, shifted either way."""
    x = b.shift((SAMPLE_I, SAMPLE_Q)[rng.integers(2)], -int(rng.integers(0, 15)))
    if rng.random() < 0.3:
        x = b.low(x, int(rng.integers(1, 12)))
    if rng.random() < 0.3:
        x = b.add(x, b.constant(int(rng.integers(-300, 300))))
    return b.shift(x, int(rng.integers(-3, 4)))


def _instance(b, rng, operation):
    def number(bits):
        return int(rng.integers(-(2**bits), 2**bits))

    x, y, z = (_operand(b, rng) for _ in range(3))
    if rng.random() < 0.2:
        y = b.constant(number(9))
    match operation:
        case "wire":
            return b.shift(b.shift(x, -int(rng.integers(1, 20))), int(rng.integers(1, 5)))
        case "add":
            if rng.random() < 0.2:  # Operands that do not overlap.
                return b.add(b.shift(x, 8), b.low(z, 5))
            return b.add(*((x, y) if rng.random() < 0.5 else (y, x)), rng.random() < 0.5)
        case "multiply":
            if rng.random() < 0.2:  # Too wide for one DSP slice.
                x = b.multiply(x, z)
            return b.multiply(x, y, [None, z, b.constant(number(12))][rng.integers(3)])
        case "clamp":
            bits = int(rng.integers(1, 14))
            bounds = [(-(2**bits), 2**bits - 1), (0, 2**bits - 1), (0, 2**20)]
            return b.clamp(x, *[*bounds, sorted([number(bits), number(bits)])][rng.integers(4)])
        case "low":
            return b.low(x, int(rng.integers(1, 20)))
        case "mirror":
            if rng.random() < 0.3:
                return b.mirror(z, b.add(b.shift(b.low(x, 6), 1), b.constant(129)), 254)
            return b.mirror(x if rng.random() < 0.5 else z, x, -1)
        case "select":
            return b.select(x if rng.random() < 0.3 else z, x, y)
        case "lookup":
            bits = int(rng.integers(1, 11))
            table = np.random.default_rng(bits).integers(-900 * (bits % 2), 900, 2**bits)
            entries = tuple((table * 2 + 1).tolist())
            return b.lookup(b.low(x, bits), Table(f"table{bits}", entries, block_ram=bits > 7))
        case "delay":
            if rng.random() < 0.5:
                return b.delay(x, int(rng.integers(1, 4)))
            state = b.state(Range(-5000, 6000), int(rng.integers(1, 3)))
            b.feed_back(state, b.add(b.shift(state, -1), x))
            return state


def _digest(b, results):
    """Add up 15-bit pieces of every result, so that a wrong bit in any of them shows."""
    pieces = [
        b.low(b.shift(x, -at), 15) for x in results for at in range(0, b.range_of(x).bits + 1, 15)
    ]
    while len(pieces) > 1:
        pieces = [*pieces[2:], b.low(b.add(*pieces[:2]), 15)]
    return pieces[0]


def operation_netlist(operations, seed, count=24):
    """`count` random instances of each operation, with a digest of them all as the output."""
    b, rng = NetlistBuilder(), np.random.default_rng(seed)
    results = []
    for operation in operations:
        b.layer = b.name = f"try_{operation}"
        results += [_instance(b, rng, operation) for _ in range(count)]
    b.layer = b.name = "digest"
    return b.finish([_digest(b, results[::2]), _digest(b, results[1::2])], history=3)


def scheduler_netlist(feedback=True, history=2, lookahead=0):
    """A few operations whose output shows any sample that is misplaced, stale or missing."""
    b = NetlistBuilder()
    b.layer = b.name = "taps"
    past = b.delay(SAMPLE_Q, history + lookahead)
    mixed = b.add(b.add(past, b.delay(SAMPLE_I, 0)), b.delay(SAMPLE_I, lookahead), True)
    i = b.delay(SAMPLE_I, lookahead)
    if feedback:
        b.layer = b.name = "accumulate"
        state = b.state(Range(0, 2**15 - 1), lag=lookahead)
        i = b.low(b.multiply(state, b.constant(3), i), 15)
        b.feed_back(state, i)
    return b.finish([i, b.shift(mixed, -1)], lookahead, history)


def reloadable_netlist(lookahead=0, words=20):
    """A state that never forgets which coefficients it met, and an output that shows them all."""
    b = NetlistBuilder()
    b.layer = BANK_LAYER
    b.block_bank()
    b.layer = b.name = "accumulate"
    weights = [b.coefficient("accumulate", 0, n, 4, 37 * n % 900 - 300, 11) for n in range(words)]
    bias = b.coefficient("accumulate", 0, None, 4, -5, 6)
    state = b.state(Range(0, 2**15 - 1), lag=lookahead)
    total = b.multiply(state, weights[0], b.add(b.delay(SAMPLE_I, lookahead), bias))
    b.feed_back(state, i := b.low(total, 15))
    b.layer = b.name = "digest"
    return b.finish([i, b.add(_digest(b, weights), b.delay(SAMPLE_Q, 0))], lookahead)


def design_of(netlist, lanes=2, samples_per_beat=2, block=12, warmup=3, channels=1):
    lengths = block, warmup, netlist.history, netlist.lookahead
    plan = StreamPlan(lanes, samples_per_beat, *lengths, channels)
    rate = 400e6 * min(samples_per_beat, lanes * block / plan.steps / 1.01) if block else 1e6
    return Design("dut", netlist, plan, rate / channels, 400e6, "xczu48dr-ffvg1517-2-e", 14, 14, 77)


def random_words(samples, seed=0):
    """Words of every size, with the extremes among them."""
    rng = np.random.default_rng(seed)
    words = rng.integers(-(2**15), 2**15, (samples, 2)) >> rng.integers(0, 16, (samples, 2))
    extreme = rng.choice([-(2**15), 2**15 - 1, 0, -1], (samples, 2))
    return np.where(rng.random((samples, 2)) < 0.15, extreme, words).astype(np.int16)


def assert_never_wraps(netlist):
    """Every value stays in its range, on words of every size that change fast and slowly."""
    words = np.concatenate([random_words(1500), np.repeat(random_words(40, 1), 30, 0)])
    everything = [Term(index) for index in range(len(netlist.values))]
    seen = Interpreter(netlist, everything)(np.pad(words, ((0, 0), (0, 2)))[None])[0]
    low, high = np.array([value.range for value in netlist.values]).T
    assert ((low <= seen) & (seen <= high)).all()
