"""Builds RTL, and plays runs through it with the cocotb bench."""

import json
import logging
import os
import subprocess
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any
from unittest.mock import patch

import cocotb
import numpy as np
from cocotb_tools.runner import Runner, get_runner
from numpy.typing import NDArray

from dpdforge.hls.design import Design
from dpdforge.hls.golden import Words
from dpdforge.model.cache import cached_folder, digest
from dpdforge.model.errors import InputError, ToolError
from dpdforge.sim import tools, verilator
from dpdforge.sim.bus import Access, Answer

log = logging.getLogger(__name__)

_TOOLS = {"verilator": tools.verilator, "icarus": tools.icarus}


@dataclass(frozen=True)
class Rtl:
    """Sources in compile order. `cwd` is where they look for memory files, if they have any."""

    files: Sequence[Path]
    top: str
    cwd: Path | None = None


@dataclass(frozen=True)
class Run:
    """Streams sent back to back after a reset.

    `stall` is the chance, on each clock, of a gap at the input and of a stall at the output. With
    `reset_after`, the run breaks off when that many beats have come out. Meanwhile `script` is
    played on the AXI4-Lite port.
    """

    name: str
    streams: Sequence[Words]
    cycles_per_beat: float = 0  # Flat out.
    stall: float = 0
    reset_after: int = 0
    script: Sequence[Access] = ()


@dataclass(frozen=True)
class Played:
    """The output, cut at each TLAST, and the cycle of each beat's handshake."""

    streams: list[Words]
    arrivals: NDArray[np.int64]
    departures: NDArray[np.int64]
    fault: str | None  # A breach of the stream protocol, which ended the run.
    answers: list[Answer]  # One for each step of the script.


def _pack(streams: Sequence[Words], samples_per_beat: int) -> list[int]:
    beats = []
    for stream in streams:
        rows = stream.astype("<i2").reshape(-1, 2 * samples_per_beat)
        beats += [int.from_bytes(row.tobytes(), "little") << 1 for row in rows]
        beats[-1] |= 1
    return beats


def unpack(beats: list[int], samples_per_beat: int) -> list[Words]:
    raw = b"".join((beat >> 1).to_bytes(4 * samples_per_beat, "little") for beat in beats)
    ends = [(n + 1) * samples_per_beat for n, beat in enumerate(beats) if beat & 1]
    return np.split(np.frombuffer(raw, "<i2").reshape(-1, 2), ends)


@contextmanager
def _runner(simulator: str, log_file: Path) -> Iterator[Runner]:
    """Yield a runner, which finds its tools and options only through the environment."""
    path = tools.search_path(_TOOLS[simulator]())
    with patch.dict(os.environ, PATH=path):
        os.environ.pop("PYTEST_CURRENT_TEST", None)
        try:
            runner = get_runner(simulator)
            runner.log.setLevel(logging.CRITICAL)
            yield runner
        except (SystemExit, RuntimeError, subprocess.CalledProcessError) as error:
            said = log_file.read_text() if log_file.exists() else str(error)
            raise ToolError(tools.complaint(simulator, said)) from error


def _build(rtl: Rtl, simulator: str, waves: bool) -> Path:
    if simulator not in _TOOLS:
        raise InputError(f"the simulator {simulator!r} is unknown: give verilator or icarus")
    if missing := [path for path in rtl.files if not path.is_file()]:
        raise InputError(f"{missing[0]} is missing: compile the design again")
    tool = _TOOLS[simulator]()
    setup = (tool, tool.stat().st_mtime, cocotb.__file__, cocotb.__version__, rtl.top, waves)

    def fill(build: Path) -> None:
        log.info("Building the RTL with %s", simulator)
        if simulator == "verilator":
            verilator.build(rtl.files, rtl.top, waves, build)
            return
        # iverilog cannot start its helpers from a path with a space, so it is given a link.
        (build / "ivl").symlink_to(helpers := tool.parents[1] / "lib/ivl")
        with _runner(simulator, build / "build.log") as runner:
            runner.build(
                sources=rtl.files,
                hdl_toplevel=rtl.top,
                build_args=["-Bivl", f"-BM{helpers}"] * helpers.exists(),
                build_dir=build,
                timescale=("1ns", "1ps"),
                waves=waves,
                log_file=build / "build.log",
            )

    return cached_folder(f"rtl/{digest(setup, *rtl.files)}", fill)


def run_bench(
    rtl: Rtl, bench: str, job: Mapping[str, Any], simulator: str, waves: Path | None = None
) -> Any:
    """Run the cocotb module `bench`, and return what it wrote to `results.json` beside its job.

    The job's file is named by DPDFORGE_JOB. `waves` gets a trace: VCD, or FST from Icarus.
    """
    build = _build(rtl, simulator, waves is not None)
    with TemporaryDirectory() as name:
        scratch = Path(name)
        (scratch / "job.json").write_text(json.dumps(job))
        # Whatever reset does not clear starts out random under Verilator, and as X under Icarus.
        arguments = ["+verilator+rand+reset+2", "+verilator+seed+1"]
        if waves:
            waves.parent.mkdir(exist_ok=True)
            arguments += ["--trace-file", str(waves.resolve()), f"+dumpfile_path={waves.resolve()}"]
        with _runner(simulator, scratch / "run.log") as runner:
            runner.test(
                bench,
                rtl.top,
                hdl_toplevel_lang="verilog",
                plusargs=arguments,
                extra_env={
                    "DPDFORGE_JOB": str(scratch / "job.json"),
                    "COCOTB_REWRITE_ASSERTION_FILES": "",
                },
                waves=waves is not None,
                build_dir=build,
                test_dir=rtl.cwd or scratch,
                results_xml=str(scratch / "results.xml"),
                log_file=scratch / "run.log",
            )
            if not (scratch / "results.json").exists():
                raise RuntimeError("the bench did not finish")
        return json.loads((scratch / "results.json").read_text())


def play(
    rtl: Rtl,
    design: Design,
    runs: Sequence[Run],
    simulator: str = "verilator",
    waves: Path | None = None,
    bench: str = "dpdforge.sim.bench",
) -> list[Played]:
    """Play each run through the ports of a design's top."""
    plan = design.interleaved.plan
    job = {
        "clock_hz": design.clock_hz,
        "control": design.control,
        # Far longer than any block can take, at any loop depth that a tool would choose.
        "patience": 200 * (plan.steps if plan.block else plan.lookahead + 10),
        "runs": [
            vars(r) | {"streams": None, "beats": _pack(r.streams, plan.samples_per_beat)}
            for r in runs
        ],
    }
    return [
        Played(
            unpack(seen["beats"], plan.samples_per_beat),
            np.array(seen["arrivals"], np.int64),
            np.array(seen["departures"], np.int64),
            seen["fault"],
            [Answer(*answer) for answer in seen["answers"]],
        )
        for seen in run_bench(rtl, bench, job, simulator, waves)
    ]
