"""Runs one dpdforge command in a new process, and measures it (Linux)."""

import json
import os
import subprocess
import sys
import time
from pathlib import Path
from tempfile import TemporaryFile
from typing import Any, NamedTuple

import numpy as np

# The command's own entry point, with a note of when its function's imports were done.
# It notes its own peak memory too, since the one that `wait4` gives starts from the parent's.
_CHILD = """
import atexit, os, re, resource, sys, time, dpdforge
from dpdforge.cli import main
def note(number):
    os.write(int(os.environ["NOTES"]), b"%f " % number)
def load(name, load=dpdforge.__getattr__):
    function = load(name)
    note(time.monotonic())
    return function
def peak():
    own = int(re.search(r"VmHWM:\\s*(\\d+)", open("/proc/self/status").read())[1])
    note(max(own, resource.getrusage(resource.RUSAGE_CHILDREN).ru_maxrss))
dpdforge.__getattr__ = load
atexit.register(peak)
sys.exit(main())
"""


class Timing(NamedTuple):
    command_s: float
    function_s: float  # From the function's call: what it takes from Python.
    cpu_s: float  # With every process that it waited for.
    gigabytes: float  # The peak of the largest of them.
    figures: dict[str, Any]


def timed(*arguments: object, **environment: object) -> Timing:
    command = [sys.executable, "-c", _CHILD, *map(str, arguments), "--json"]
    with TemporaryFile() as output, TemporaryFile() as errors, TemporaryFile() as notes:
        settings = os.environ | {"NOTES": notes.fileno()} | environment
        started = time.monotonic()
        process = subprocess.Popen(
            command,
            env={name: str(value) for name, value in settings.items()},
            stdout=output,
            stderr=errors,
            pass_fds=[notes.fileno()],
        )
        _, status, usage = os.wait4(process.pid, 0)
        ended, process.returncode = time.monotonic(), os.waitstatus_to_exitcode(status)
        printed, complaint, noted = (_text(file) for file in (output, errors, notes))
    # Status 1 is a finding, such as a design that is too large.
    figures = json.loads(printed) if printed.startswith("{") else {}
    if process.returncode > 1 or (process.returncode and not figures):
        raise RuntimeError(f"dpdforge {' '.join(command[3:])} failed:\n{complaint}")
    *called, kilobytes = map(float, noted.split())
    function_s = ended - called[0] if called else 0
    cpu_s = usage.ru_utime + usage.ru_stime
    return Timing(ended - started, function_s, cpu_s, kilobytes * 1024e-9, figures)


def _text(file: Any) -> str:
    file.seek(0)
    return str(file.read().decode())


def write_repeated(path: Path, stretch: Any, samples: int) -> Path:
    """Write the rows of `stretch` over and over as a `.npy` file, without holding it all."""
    if not path.exists():
        shape = (samples, *stretch.shape[1:])
        file = np.lib.format.open_memmap(path, "w+", stretch.dtype, shape)
        for first in range(0, samples, len(stretch)):
            file[first : first + len(stretch)] = stretch[: samples - first]
        file.flush()
    return path
