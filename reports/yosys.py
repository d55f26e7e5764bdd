"""Runs Yosys scripts. Each gets a process of its own, because Yosys exits on an error."""

import json
import subprocess
import sys
import tempfile
from collections.abc import Iterable, Iterator, Sequence
from contextlib import contextmanager
from importlib.metadata import version
from pathlib import Path
from typing import Any

from dpdforge.model.cache import digest
from dpdforge.model.errors import ToolError

VERSION = version("pyosys")
_REVISION = 2
_DRIVER = "from pyosys import libyosys; libyosys.run_pass('script script.ys')"


def key(*parts: object) -> str:
    """A cache key for what Yosys makes of `parts`. Raise `_REVISION` when a script changes."""
    return digest(VERSION, _REVISION, *parts)


@contextmanager
def workspace(files: Sequence[Path] = ()) -> Iterator[Path]:
    """A scratch folder with `files` joined as `design.v`, so that no script holds a user's path."""
    with tempfile.TemporaryDirectory(prefix="dpdforge-") as name:
        folder = Path(name)
        (folder / "design.v").write_bytes(b"\n".join(file.read_bytes() for file in files))
        yield folder


def run(folder: Path, script: Iterable[str]) -> str:
    """Run the commands of `script` in `folder`, and return the log."""
    (folder / "script.ys").write_text("\n".join(script) + "\n")
    done = subprocess.run(
        [sys.executable, "-c", _DRIVER],
        cwd=folder,
        stdout=subprocess.PIPE,
        stderr=subprocess.STDOUT,
        text=True,
        errors="replace",
    )
    if done.returncode:
        errors = [line for line in done.stdout.splitlines() if "ERROR" in line]
        reason = errors[-1] if errors else "it gave no reason, so it may have run out of memory"
        raise ToolError(f"Yosys stopped with status {done.returncode}: {reason}")
    return done.stdout


def export(folder: Path, script: Iterable[str], selection: str) -> dict[str, Any]:
    """Run `script`, and return the modules in `selection`, by name, in Yosys's JSON form."""
    run(folder, [*script, f"json -o export.json {selection}"])
    modules: dict[str, Any] = json.loads((folder / "export.json").read_bytes())["modules"]
    return modules
