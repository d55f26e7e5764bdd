"""The register block, the banks and the guard, in RTL around a small lane."""

from dataclasses import replace

import numpy as np
import pytest

from dpdforge.hls import vitis
from dpdforge.hls.coefficients import trained
from dpdforge.hls.control.guard import bypassed, limited
from dpdforge.hls.control.registers import register_map
from dpdforge.hls.corners import corner_streams, other_bank
from dpdforge.hls.golden import golden
from dpdforge.hls.verilog import latency_cycles
from dpdforge.hls.verilog.controller import around_hls
from dpdforge.hls.vitis.banks import bank_ports
from dpdforge.sim.bus import Access
from dpdforge.sim.check import measure_stream, standard_runs
from dpdforge.sim.commits import LiveCommits, across_commits, loading
from dpdforge.sim.rtl import Rtl, Run, play
from support.cpp import assert_exact
from support.netlists import design_of, random_words, reloadable_netlist
from support.rtl import lint, play_exactly, write_rtl

DESIGN = design_of(reloadable_netlist())
AT = register_map(DESIGN).addresses
SLVERR = 2


@pytest.fixture(scope="module")
def rtl(tmp_path_factory):
    return write_rtl(DESIGN, tmp_path_factory.mktemp("rtl"))[0]


def scripted(rtl, script, words=None, design=DESIGN, **options):
    streams = [random_words(8) if words is None else words]
    (played,) = play(rtl, design, [Run("script", streams, script=script, **options)], "icarus")
    assert played.fault is None
    return played


def everything():
    windows = (AT[name] + 4 * n for name in ("staged", "active") for n in range(21))
    return [Access("read", address) for address in (*range(0, 0x28, 4), *windows)]


def test_left_idle_it_is_the_trained_design(tmp_path):
    rtl, pipeline = write_rtl(DESIGN, tmp_path)
    assert lint(rtl) == ""
    runs = standard_runs(DESIGN, pipeline.loop_depth, random_words(1000))
    measured = measure_stream(DESIGN, pipeline.loop_depth, runs, play_exactly(rtl, DESIGN, runs))
    assert measured["sustained_rate_hz"] >= DESIGN.sample_rate_hz
    assert measured["input_backlog_cycles"] == 0
    assert measured["latency_cycles"] == pytest.approx(latency_cycles(DESIGN, pipeline), abs=8)


@pytest.mark.parametrize(
    ("lookahead", "plan"), [(0, (2, 2, 12, 3)), (3, (5, 2, 8, 9)), (1, (2, 2, 6, 2, 3))]
)
def test_every_block_is_of_one_bank_across_live_commits(lookahead, plan, tmp_path):
    design = design_of(reloadable_netlist(lookahead), *plan)
    rtl, pipeline = write_rtl(design, tmp_path)
    commits = LiveCommits(design, random_words(999), round(latency_cycles(design, pipeline)))
    (played,) = play(rtl, design, [commits.run], "icarus")
    assert commits.fault(played) is None
    late = [answer._replace(value=answer.value + 20) for answer in played.answers]
    assert "should be" in commits.fault(replace(played, answers=late))


def test_the_golden_model_holds_a_bank_for_a_whole_block():
    design = design_of(reloadable_netlist(lookahead=3))
    banks, words = (trained(design.netlist), other_bank(design.netlist)), random_words(60)
    for beat in range(30):
        tagged = golden(design.netlist, design.plan, words, banks, np.arange(60) >= 2 * beat)
        assert np.array_equal(tagged, across_commits(design, words, banks, [beat]))


def test_a_commit_between_streams_applies_from_the_first_sample(rtl):
    words, bank = random_words(6), other_bank(DESIGN.netlist)
    # At this pace the bank is loaded long before the second beat, which starts the second stream.
    run = Run("two", [words[:2], words], cycles_per_beat=400, script=loading(DESIGN, bank))
    (played,) = play(rtl, DESIGN, [run], "icarus")
    assert played.fault is None and played.answers[-1].value == 1
    wanted = golden(DESIGN.netlist, DESIGN.plan, words, (bank, bank))
    assert np.array_equal(played.streams[1], wanted)


def test_both_banks_read_back_and_a_reset_restores_them(rtl):
    bank = other_bank(DESIGN.netlist)
    runs = [
        Run("load", [random_words(8)], stall=0.3, script=loading(DESIGN, bank) + everything()),
        Run("after a reset", [random_words(8)], script=everything()),
    ]
    loaded, restored = (
        np.array([answer.value for answer in played.answers[-52:]], np.uint32).view(np.int32)
        for played in play_exactly(rtl, DESIGN, runs)
    )
    assert [*loaded[:2], *loaded[10:]] == [77, 21, *trained(DESIGN.netlist), *bank]
    assert [*restored[10:]] == 2 * [*trained(DESIGN.netlist)]


def test_what_is_not_allowed_gets_an_error_and_changes_nothing(rtl):
    unmapped = [0x28, 0x40, 0x48, 0x1000, AT["staged"] + 4 * 21, AT["active"] + 4 * 21, 0x30000]
    refused = [
        *(Access(kind, address, 1) for address in unmapped for kind in ("read", "write")),
        *(Access("write", AT[name], 1) for name in ("identifier", "busy", "active")),
        Access("write", AT["limit"], 2**16),
        Access("write", AT["limit"], 5, size=2),
        Access("write", AT["limit"] + 2, 5, size=2),
        Access("write", AT["commit"], 3),
        Access("write", AT["output_saturated"], 1),
        Access("write", AT["staged"], 1024),
        Access("write", AT["staged"] + 4 * 20, -33),
    ]
    script = [Access("beats", value=4), *everything(), *refused, *everything()]
    answers = scripted(rtl, script, stall=0.3).answers[1:]
    before, during, after = answers[:52], answers[52:-52], answers[-52:]
    assert during == [(SLVERR, 0)] * len(refused)
    assert before == after and not any(answer.response for answer in after)


def test_the_old_bank_cannot_be_touched_while_it_is_in_use(rtl):
    script = [
        Access("beats", value=10),
        Access("write", AT["commit"], 1),
        Access("read", AT["busy"]),
    ]
    script += [Access("write", AT["staged"], 1), Access("write", AT["commit"], 1)]
    answers = scripted(rtl, script, random_words(200), cycles_per_beat=8).answers
    assert answers[1:] == [(0, 0), (0, 1), (SLVERR, 0), (SLVERR, 0)]


@pytest.mark.parametrize("formats", [(14, 14), (12, 14), (14, 13)])
def test_bypass_limit_and_counters(formats, tmp_path):
    design = replace(DESIGN, input_frac_bits=formats[0], output_frac_bits=formats[1])
    rtl, _ = write_rtl(design, tmp_path)
    words = random_words(400)
    counters = [AT[name] for name in ("input_saturated", "output_saturated", "output_limited")]
    script = [Access("write", AT["bypass"], 1), Access("write", AT["limit"], 12000)]
    script += [Access("beats", value=200), *(Access("read", at) for at in counters)]
    script += [Access("write", counters[0], 0), Access("read", counters[0])]
    guarded, plain = scripted(rtl, script, words, design), scripted(rtl, [], words, design)

    wanted = limited(bypassed(design, words), 12000)
    assert np.array_equal(guarded.streams[0], wanted)
    assert np.array_equal(guarded.departures, plain.departures)
    flags = (
        np.isin(words, (-(2**15), 2**15 - 1)),
        np.isin(plain.streams[0], (-(2**15), 2**15 - 1)),
        wanted != bypassed(design, words),
    )
    counts = [np.count_nonzero(flag.reshape(-1, 4).any(1)) for flag in flags]
    assert [answer.value for answer in guarded.answers[3:]] == [*counts, 0, 0] and all(counts)


@pytest.mark.parametrize("limit", [0, 4096, 16384, 30000])
def test_the_limit_is_never_passed_and_keeps_the_phase(limit):
    words = random_words(50_000)
    before, after = (x @ [1, 1j] for x in (words, limited(words, limit)))
    assert abs(after).max() <= limit
    if limit:
        slack = 1 - 2**20 / limit**2
        assert np.array_equal(*(x[abs(before) < limit * slack] for x in (before, after)))
        over = abs(before) > limit
        assert abs(after[over]).min() > limit * slack - 2
        assert abs(np.angle(after[over] / before[over])).max() < 2 / limit


def test_the_cpp_reads_both_banks_and_its_adapter_fits_the_register_block(tmp_path):
    design = design_of(reloadable_netlist(lookahead=2, words=380))
    vitis.write(design, tmp_path)
    assert_exact(design, tmp_path, [*corner_streams(design.plan), random_words(600)])

    write_rtl(design, tmp_path)
    ports = bank_ports(design.netlist)
    wires = [f"[{p.bits * len(p.entries) - 1}:0] {p.name}_bank{n}" for p in ports for n in (0, 1)]
    assert len(ports) == 3 and all(
        w.split()[1] in (tmp_path / "hls/top.h").read_text() for w in wires
    )
    head = (tmp_path / "rtl/dut_core.v").read_text().split("module dut_core")[1].split("TUSER")[0]
    exported = tmp_path / "dut_hls.v"
    exported.write_text(
        "/* verilator lint_off UNUSED */ /* verilator lint_off UNDRIVEN */\n"
        f"module dut_hls{head}TUSER, input wire {', input wire '.join(wires)});\nendmodule\n"
    )
    assert lint(Rtl([exported, *(tmp_path / name for name in around_hls(design))], "dut")) == ""
