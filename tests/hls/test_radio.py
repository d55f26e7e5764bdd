"""What is written around the wrapper's Verilog. tests/sim/test_radio.py plays the Verilog."""

import re
import tkinter
from fnmatch import fnmatchcase
from fractions import Fraction
from functools import cache
from pathlib import Path

import numpy as np
import pytest
import yaml

from dpdforge.hls import radio, vitis
from dpdforge.hls.pipeline import build_pipeline
from dpdforge.hls.radio.gain import default_gain, to_dac
from dpdforge.hls.radio.sizing import default_beat, vitis_core_cycles
from dpdforge.model.errors import InputError
from dpdforge.reports import yosys
from dpdforge.reports.synthesis import read_design
from dpdforge.sim.csim import run_cpp
from support.netlists import random_words
from support.radio import small_design, write_wrapper


@pytest.fixture(scope="module")
def written(tmp_path_factory):
    folder = tmp_path_factory.mktemp("radio") / "a [design] with $paces"
    return folder, *write_wrapper(small_design(), folder)


def run_tcl(path, commands, arguments=()):
    """Return the calls of a script to `commands`, each of which returns its own call."""
    tcl, calls = tkinter.Tcl(), []

    def note(*words):
        calls.append(words)
        return words

    tcl.createcommand("note", note)
    tcl.eval(f"namespace eval ipx {{}}; set argc {len(arguments)}")
    tcl.call("set", "argv", arguments)
    for name in commands.split():
        tcl.eval(f"proc {name} args {{note {name} {{*}}$args}}")
    tcl.evalfile(str(path))
    return calls


def test_the_gain_rounds_half_up_to_14_bits_and_saturates():
    words = random_words(300)
    for gain in (0, 1, 2048, 4096, 7317, 2**16 - 1):
        exact = [
            (Fraction(w * gain, 4096 * 4) + Fraction(1, 2)) // 1 for w in words.ravel().tolist()
        ]
        scaled, clipped = to_dac(words, gain)
        assert scaled.ravel().tolist() == [4 * min(max(code, -8192), 8191) for code in exact]
        assert clipped.ravel().tolist() == [not -8192 <= code <= 8191 for code in exact]


@pytest.mark.parametrize(("peak", "frac_bits"), [(1.0, 14), (0.2, 14), (1.74, 14), (30, 9)])
def test_the_default_gain_puts_the_peak_1_db_below_full_scale(peak, frac_bits):
    scaled, _ = to_dac(
        np.array([[peak * 2**frac_bits, 0]], np.int16), default_gain(peak, frac_bits)
    )
    assert 20 * np.log10(scaled[0, 0] / 2**15) == pytest.approx(-1, abs=0.01)


def test_the_default_beat_keeps_the_converter_no_faster_than_the_core():
    rates = {1e6: 1, 400e6: 1, 640e6: 2, 983.04e6: 4, 3.2e9: 8, 12.8e9: 32}
    assert {rate: default_beat(small_design(sample_rate_hz=rate)) for rate in rates} == rates
    with pytest.raises(InputError, match="beat is 3 samples: give one of 1, 2, 4, 8"):
        radio.check_beat(3)


@pytest.mark.parametrize("plan", [(2, 2, 24, 3), (7, 2, 8, 6)])
def test_the_latency_for_vitis_covers_the_timetable_of_the_cpp(plan, tmp_path):
    design = small_design((True, 3, 2), plan)
    vitis.write(design, tmp_path)
    run = run_cpp(tmp_path, [random_words(2000)])
    at_the_rate = (
        run.latency_cycles * run.samples_per_clock * design.clock_hz / design.sample_rate_hz
    )
    assert at_the_rate < vitis_core_cycles(design, build_pipeline(design.netlist, False))


def crossings(wrapper):
    """Return each pair of registers on different clocks with a path, and if it has any logic."""
    top = wrapper.radio.top
    with yosys.workspace(wrapper.files) as folder:
        module = yosys.export(folder, [*read_design(top), "proc", "flatten", "opt_clean"], top)[top]
    names, drivers = {}, {}
    for name, net in module["netnames"].items():
        for bit in net["bits"]:
            if bit not in names or name.endswith(("launched", "caught")):
                names[bit] = name
    for cell in module["cells"].values():
        for port in ("Q", "Y"):  # A memory's words are left out: its counts guard them.
            drivers |= dict.fromkeys(cell["connections"].get(port, []), cell["connections"])

    @cache
    def sources(bit):
        pins = drivers.get(bit, {})
        if "Q" in pins:
            return {bit}
        return set().union(*(sources(b) for port in pins.keys() - {"Y"} for b in pins[port]))

    return {
        (names[source], names[bit], source != given)
        for bit, pins in drivers.items()
        if "Q" in pins
        for given in [pins["D"][pins["Q"].index(bit)]]
        for source in sources(given)
        if drivers[source]["CLK"] != pins["CLK"]
    }


def test_the_constraints_name_every_crossing_that_yosys_finds(written):
    folder, wrapper, _ = written
    commands = "get_cells set_max_delay set_bus_skew"
    calls = run_tcl(folder / "radio/dut_radio_crossings.xdc", commands)
    found = crossings(wrapper)
    assert len(found) == 7
    assert not any(logic for *_, logic in found)
    for *ends, _ in found:
        cells = [f"system/dpd/{name.replace('.', '/')}_reg[0]" for name in ends]
        applied = [
            (call[0], call[-1])
            for call in calls
            if (patterns := re.findall(r"NAME =~ (\S+)}", " ".join(call)))
            and all(map(fnmatchcase, cells, patterns))
        ]
        skew = [("set_bus_skew", "2.000")] if "count" in ends[0] else []
        assert applied == [("set_max_delay", "2.000"), *skew]


def test_the_clocks_for_synthesis_alone(written):
    folder, _, said = written
    calls = run_tcl(folder / "radio/dut_radio_ooc.xdc", "create_clock get_ports")
    periods = {call[2]: float(call[4]) for call in calls if call[0] == "create_clock"}
    assert periods == pytest.approx({"ap_clk": 2.5, "dac_clk": 1e9 / said["clock_hz"]}, abs=1e-3)


@pytest.mark.parametrize("origin", ["verilog", "vitis"])
def test_the_ip_is_packaged_from_every_source(written, origin, monkeypatch):
    folder, wrapper, said = written
    exported = folder / "hls/project/solution/syn/verilog"
    exported.mkdir(parents=True, exist_ok=True)
    for name in ("dut.v", "dut_table.dat"):
        (exported / name).touch()
    monkeypatch.chdir(folder.parent)
    script = folder / "radio/package_ip.tcl"
    commands = """create_project close_project add_files get_files set_property current_fileset
        update_compile_order ipx::package_project ipx::current_core ipx::get_bus_interfaces
        ipx::get_bus_parameters ipx::get_user_parameters ipx::get_hdl_parameters ipx::get_ports
        ipx::create_xgui_files ipx::update_checksums ipx::check_integrity ipx::save_core"""
    calls = run_tcl(script, commands, (origin,))

    added = " ".join(call[-1] for call in calls if call[0] == "add_files").split()
    core = exported.iterdir() if origin == "vitis" else wrapper.files
    own = [*(folder / "radio").glob("*.v"), *(folder / "radio").glob("*.xdc")]
    assert {Path(name).resolve() for name in added} == {*core, *own}
    values = {
        (call[3].split()[1], call[2])
        for call in calls
        if call[0] == "set_property" and " " in call[3]
    }
    latency = said["vitis_latency_cycles" if origin == "vitis" else "latency_cycles"]
    assert ("LATENCY", str(latency)) in values
    assert ("gain", str(said["gain"])) in values
    assert ("ASSOCIATED_BUSIF", "s_axis:m_axis") in values
    assert [call[0] for call in calls[-2:]] == ["ipx::save_core", "close_project"]
    with pytest.raises(tkinter.TclError, match="'vhdl': give verilog or vitis"):
        run_tcl(script, commands, ("vhdl",))


def test_the_core_file_always_brings_the_constraints(written):
    folder, wrapper, _ = written
    core = yaml.safe_load((folder / "dut_radio.core").read_text())
    default = core["targets"]["default"]
    files = [folder / n for name in default["filesets"] for n in core["filesets"][name]["files"]]
    assert files == [*wrapper.files, folder / "radio/dut_radio_crossings.xdc"]
    assert default["toplevel"] == "dut_radio"
