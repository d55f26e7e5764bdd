"""C simulation: builds a design's C++ with g++, checks its pragmas, and counts its clocks."""

import logging
import re
import subprocess
from collections.abc import Sequence
from dataclasses import dataclass
from importlib.metadata import distribution
from pathlib import Path
from tempfile import TemporaryDirectory

import numpy as np
from numpy.typing import NDArray

from dpdforge.hls.golden import Reloads, Words
from dpdforge.hls.vectors import read_vectors, write_vectors
from dpdforge.model.cache import cached_folder, digest
from dpdforge.model.errors import InputError, TargetError, ToolError
from dpdforge.sim.tools import compiler

log = logging.getLogger(__name__)

_INCLUDE = Path(__file__).with_name("include")
_PRELUDE = "#include <vector>\n#include <ap_axi_sdata.h>\n#include <hls_stream.h>\n"
# -Og inlines ap_int's accessors, which is nearly all that there is to gain, at the least cost.
_FLAGS = ["-std=c++14", "-Og", "-DNDEBUG"]

# The checks are made from the pragmas themselves, so they test just what Vitis is told.
# Each keeps its line count, for the compiler's messages.
_PROBES = {
    r"static (\w+) (\w+)\[(\w+)\];\n#pragma HLS BIND_STORAGE variable=\2 type=ram_s2p": (
        r'static probe::Ram<\1, \3> \2("\2");\n'
    ),
    r"#pragma HLS DEPENDENCE variable=(\w+) type=inter direction=RAW "
    r"distance=(\S+) dependent=true": r"\1.distance = \2;",
    r"#pragma HLS DEPENDENCE variable=(\w+) type=intra dependent=false": (
        r"\1.independent_within_iteration = true;"
    ),
    r"#pragma HLS PIPELINE II=(\w+) style=frp": r"const probe::Iteration iteration(\1);",
    r"#pragma HLS DATAFLOW": r"probe::start_stream();",
}


@dataclass(frozen=True)
class CppRun:
    """The output streams, and the clock at which the core read and wrote each of their beats.

    A clock is an iteration of the core's loop, times its declared II. The registers that Vitis
    adds to the pipeline are not counted.
    """

    streams: list[Words]
    arrivals: list[NDArray[np.int64]]
    departures: list[NDArray[np.int64]]

    @property
    def latency_cycles(self) -> int:
        return int((np.concatenate(self.departures) - np.concatenate(self.arrivals)).max())

    @property
    def samples_per_clock(self) -> float | None:
        """The rate through the longest stream, or None if that is a single beat."""
        stream, clocks = max(
            zip(self.streams, self.departures, strict=True), key=lambda s: len(s[0])
        )
        if len(clocks) < 2:
            return None
        return len(stream) / len(clocks) / float(np.diff(clocks).mean())


def run_cpp(
    folder: Path,
    streams: Sequence[Words],
    reloads: Reloads | None = None,
    *,
    loop_depth: int | None = None,
) -> CppRun:
    """Send `streams` back to back through the C++ in `folder/hls`.

    A design with coefficient ports needs `reloads`. Raises TargetError if the design breaks a
    promise that one of its pragmas makes.
    """
    if not streams or not all(map(len, streams)):
        raise InputError("C simulation was given an empty stream: send at least one beat")
    program = build_cpp(folder, loop_depth)
    with TemporaryDirectory() as scratch:
        write_vectors(Path(scratch, "stimulus"), streams, reloads)
        files = ["banks.txt"] * bool(reloads) + ["stimulus", "response"]
        done = subprocess.run([program, *files], cwd=scratch, capture_output=True, text=True)
        if done.returncode:
            error = InputError if done.returncode == 2 else TargetError
            reason = done.stderr.strip() or f"status {done.returncode}"
            raise error(f"the C simulation of {folder} failed: {reason}")
        output = read_vectors(Path(scratch, "response"))
    sent, received = [*map(len, streams)], [*map(len, output)]
    if sent != received:
        raise TargetError(f"the C++ of {folder} turned streams of {sent} samples into {received}")
    port, clock = np.array(done.stdout.split(), np.int64).reshape(-1, 2).T
    ends = np.cumsum(sent)[:-1] * np.count_nonzero(port) // sum(sent)
    return CppRun(output, np.split(clock[port == 0], ends), np.split(clock[port == 1], ends))


def build_cpp(folder: Path, loop_depth: int | None = None) -> Path:
    """Return the design's test bench with the checks in it, built once for each content."""
    source = folder.resolve() / "hls"
    if not (source / "top.cpp").is_file():
        raise InputError(f"{source / 'top.cpp'} is missing: compile the design again")
    top = _instrumented((source / "top.cpp").read_text())
    firmware = source / "hls4ml" / "firmware"
    others = [source / "lane.cpp", source / "test_bench.cpp", *firmware.glob("*.cpp")]
    # One translation unit, so that ap_int's templates are instantiated once.
    includes = "".join(f'#include "{path.relative_to(source)}"\n' for path in others)
    unit = f'{includes}#line 1 "top.cpp"\n{top}'
    options = ["-include", str(_prelude())]
    if loop_depth is not None:
        options.append(f"-DLOOP_DEPTH={loop_depth}")
    files = [*others, *source.glob("*.h"), *firmware.rglob("*.h")]

    def fill(build: Path) -> None:
        log.info("Compiling the C++")
        (build / "unit.cpp").write_text(unit)
        _compile(*options, "-iquote", source, build / "unit.cpp", "-o", build / "test_bench")

    return cached_folder(f"csim/{digest(unit, options, *sorted(files))}", fill) / "test_bench"


def _instrumented(top: str) -> str:
    for pragma, check in _PROBES.items():
        top = re.sub(pragma, check, top)
    if unchecked := re.search(r"#pragma HLS DEPENDENCE.*", top, re.IGNORECASE):
        raise InputError(f"top.cpp has `{unchecked[0]}`, which cannot be checked: undo that edit")
    return top


def _prelude() -> Path:
    """Return the header that every design starts with, precompiled."""

    def fill(build: Path) -> None:
        (build / "prelude.h").write_text(_PRELUDE)
        _compile("-x", "c++-header", build / "prelude.h", "-o", build / "prelude.h.gch")

    version = subprocess.run([compiler(), "--version"], capture_output=True, text=True).stdout
    key = digest(
        version, distribution("hls4ml").version, _PRELUDE, _FLAGS, *sorted(_INCLUDE.glob("*.h"))
    )
    return cached_folder(f"csim/prelude-{key}", fill) / "prelude.h"


def include_flags() -> list[str]:
    """Return where g++ finds Vitis's headers: our stand-ins, then hls4ml's copy of ap_types."""
    ap_types = distribution("hls4ml").locate_file("hls4ml/templates/vivado/ap_types")
    return ["-I", str(_INCLUDE), "-isystem", str(ap_types)]


def _compile(*arguments: str | Path) -> None:
    command = [compiler(), *_FLAGS, *include_flags(), *arguments]
    done = subprocess.run(command, capture_output=True, text=True)
    if done.returncode:
        messages = "\n".join(done.stderr.splitlines()[:20])
        raise ToolError(f"{compiler()} could not build the C simulation:\n{messages}")
