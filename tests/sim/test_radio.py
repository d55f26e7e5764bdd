"""The converter wrapper under Icarus, where any value that a reset leaves unknown shows."""

from dataclasses import replace

import numpy as np
import pytest

from dpdforge.hls.coefficients import trained
from dpdforge.hls.control.registers import register_map
from dpdforge.hls.corners import other_bank
from dpdforge.hls.radio.gain import to_dac
from dpdforge.sim.bus import Access
from dpdforge.sim.commits import across_commits, loading
from dpdforge.sim.radio import faults_in, standard_trial
from dpdforge.sim.radio_player import Script, Upset, streams
from dpdforge.sim.rtl import Rtl
from support.netlists import design_of, random_words, reloadable_netlist
from support.radio import small_design, write_wrapper
from support.rtl import lint

UNITY = 4096
# Feedback, history, look-ahead; lanes, beat, block, warm-up, antennas; the rate; the DAC's beat.
DESIGNS = {
    "equal beats": ((True, 2, 0), (2, 2, 24, 3), None, 2),
    "a wider converter": ((True, 2, 3), (1, 1, 16, 4), None, 8),
    "a narrower and faster converter": ((True, 1, 2), (3, 4, 16, 2), None, 1),
    "a port that is always busy": ((True, 0, 0), (5, 4, 32, 7), None, 4),
    "overlap of several blocks": ((True, 9, 7), (7, 2, 8, 6), None, 4),
    "sequential": ((True, 3, 5), (1, 1, None, 0), 70e6, 2),
    "three antennas in blocks": ((True, 2, 1), (2, 2, 12, 3, 3), None, 1),
    "six antennas in three exact lanes": ((True, 2, 1), (3, 3, None, 0, 6), 70e6, 2),
}


def steady(wrapper, cycles, gain=UNITY):
    radio = wrapper.radio
    shape = (cycles, len(radio.antennas), radio.beat, 2)
    return Script.steady(random_words(np.prod(shape[:3])).reshape(shape) // 4, gain)


def play_exactly(wrapper, script, **clocks):
    record = wrapper.play(script, "icarus", **clocks)
    assert wrapper.first_mismatch(script, record) is None
    return record


@pytest.fixture(scope="module")
def wrapper(tmp_path_factory):
    return write_wrapper(small_design(), tmp_path_factory.mktemp("radio"))[0]


@pytest.mark.parametrize("name", DESIGNS)
def test_every_reset_leads_to_the_same_latency_and_exact_output(name, tmp_path):
    lane, plan, rate, beat = DESIGNS[name]
    design = small_design(lane, plan, **({"sample_rate_hz": rate} if rate else {}))
    wrapper, said = write_wrapper(design, tmp_path, beat)
    assert lint(Rtl(wrapper.files, said["top"])) == ""
    trial = standard_trial(wrapper, random_words(600), said["gain"], seed=len(name))
    record = wrapper.play(trial.script, "icarus", seed=len(name))
    assert faults_in(wrapper, trial, record) == []
    assert record.valid[:, 0].sum() > 600 / beat + 5 * 96
    assert 0 < record.spare_cycles * beat < 64


def test_the_spare_clocks_are_all_that_the_latency_can_lose(wrapper):
    script = steady(wrapper, 500)
    spare = play_exactly(wrapper, script).spare_cycles
    tight = replace(wrapper, latency_cycles=wrapper.latency_cycles - spare)
    assert not play_exactly(tight, script).underflow.any()
    short = replace(tight, latency_cycles=tight.latency_cycles - 1)
    trial = standard_trial(short, random_words(1000), UNITY)
    faults = faults_in(short, trial, short.play(trial.script, "icarus"))
    assert faults[0].startswith("underflow was raised")


def test_a_longer_latency_and_a_far_faster_core_hold_every_result(wrapper):
    slow = replace(wrapper, latency_cycles=1000)
    record = play_exactly(slow, steady(slow, 2200), core_hz=1e9)
    assert record.valid[-1100:].all()
    assert not record.overflow.any()


def test_resets_at_any_point_of_a_restart_leave_it_clean(wrapper):
    """Pairs of one-clock resets, of each side, from together to a whole handshake apart."""
    each = wrapper.latency_cycles + 130
    pairs = [(a, b, gap) for a in (0, 1) for b in (0, 1) for gap in range(2 + a + b, 50, 4)]
    script = steady(wrapper, each * (len(pairs) + 1))
    for number, (first, second, gap) in enumerate(pairs, 1):
        for core_side, cycle in ((first, number * each), (second, number * each + gap)):
            if core_side:
                script.upsets.append(Upset(cycle, reset_cycles=1))
            else:
                script.reset[cycle] = True
    record = play_exactly(wrapper, script)
    assert record.valid[each - 2 :: each].all()
    assert not (record.underflow | record.overflow).any()


@pytest.mark.parametrize(("flag", "latency_cycles"), [("underflow", 0), ("overflow", 200)])
def test_a_core_clock_that_stops_raises_a_flag_until_it_is_cleared(wrapper, flag, latency_cycles):
    """With results in hand, the input FIFO fills before the output runs dry."""
    wrapper = replace(wrapper, latency_cycles=wrapper.latency_cycles + latency_cycles)
    script = steady(wrapper, 1400)
    script.upsets = [Upset(450, pause_cycles=150), Upset(1100, reset_cycles=3)]
    script.clear_flags[1300] = True
    record = play_exactly(wrapper, script)
    first, second, _ = streams(script, record)
    assert 450 < first.stop < 500 < second.start
    assert record.valid[1090].all()
    assert np.array_equal(np.flatnonzero(getattr(record, flag)), np.arange(first.stop, 1301))
    assert not getattr(record, "overflow" if flag == "underflow" else "underflow").any()


def test_a_gap_in_the_source_plays_as_zeros_and_is_an_underflow_unless_muted(wrapper):
    script = steady(wrapper, 500)
    script.offered[:70] = script.offered[100:110] = script.offered[200] = False
    script.mute[100:110] = script.reset[450] = True
    record = play_exactly(wrapper, script)
    at_dac = record.beats[wrapper.latency_cycles :].any((1, 2, 3))
    assert np.flatnonzero(~at_dac[:300]).tolist() == [*range(70), *range(100, 110), 200]
    assert record.valid[70 + wrapper.latency_cycles : 450].all()
    assert np.array_equal(np.flatnonzero(record.underflow), np.arange(202, 451))


def test_clipping_is_flagged_only_where_it_is_heard(wrapper):
    script = steady(wrapper, 500, gain=UNITY // 2)
    loud = 100 + wrapper.latency_cycles
    script.gain[loud : loud + 20] = script.gain[loud + 100 : loud + 120] = 2**16 - 1
    script.mute[100:130] = True
    record = play_exactly(wrapper, script)
    first = wrapper.expected(script, record)[2][:, 0].argmax()
    assert first > loud + 100
    assert np.array_equal(np.flatnonzero(record.clipped), np.arange(first + 2, 500))


def test_a_reset_of_the_converter_leaves_the_bus_and_the_coefficients(tmp_path):
    """One commit comes in mid-stream, and one while the converter's side is held in reset."""
    design = design_of(reloadable_netlist(words=4))
    wrapper, said = write_wrapper(design, tmp_path)
    assert lint(Rtl(wrapper.files, said["top"])) == ""
    banks = [trained(design.netlist), *(other_bank(design.netlist, seed) for seed in (0, 1))]
    script = steady(wrapper, 1700)
    script.reset[700:1000] = script.reset[1300] = True
    script.upsets = [Upset(0, reset_cycles=16)]
    script.accesses = [
        *((100, step) for step in loading(design, banks[1])),
        *((750, step) for step in loading(design, banks[2])),
        (950, Access("read", register_map(design).addresses["identifier"])),
    ]
    record = wrapper.play(script, "icarus")
    assert [answer.response for answer in record.answers] == [0] * len(script.accesses)
    assert record.answers[-1].value == design.identifier
    assert not (record.underflow | record.overflow).any()

    commit_beat = record.answers[len(loading(design, banks[1])) - 1].value
    assert 50 < commit_beat < 300
    commits = [(banks[:2], [commit_beat]), (banks[2:], []), (banks[2:], [])]
    for taken, commit in zip(streams(script, record), commits, strict=True):
        played = record.beats[taken][wrapper.latency_cycles :].reshape(-1, 2)
        words = across_commits(design, script.beats[taken].reshape(-1, 2), *commit)
        assert len(played) > 100
        assert np.array_equal(played, to_dac(words[: len(played)], UNITY)[0])
