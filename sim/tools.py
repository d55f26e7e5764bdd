"""Finds the simulators and the C++ compiler, and installs conda-forge's if they are missing."""

import asyncio
import logging
import os
import re
import shutil
import subprocess
from functools import cache
from pathlib import Path

from dpdforge.model.cache import cached_folder
from dpdforge.model.errors import ToolError

log = logging.getLogger(__name__)

OLDEST_VERILATOR = (5, 36)  # What cocotb 2 needs.


def _install(package: str, version: str) -> Path:
    """Return the `bin` folder of conda-forge's `package`, installed in the user's cache."""

    async def install(prefix: Path) -> None:
        import rattler

        specs = [f"{package} {version}"]
        system = rattler.VirtualPackage.detect()
        records = await rattler.solve(["conda-forge"], specs, virtual_packages=system)
        await rattler.install(records, prefix, show_progress=False)

    def fill(prefix: Path) -> None:
        log.info("Installing %s from conda-forge into %s", package, prefix)
        try:
            asyncio.run(install(prefix))
        except Exception as error:  # rattler's errors share no narrower base.
            raise ToolError(
                f"{package} {version} is not on PATH, and could not be installed from conda-forge "
                f"({str(error).splitlines()[0]}): install it, or connect to the network"
            ) from error

    return cached_folder(f"tools/{package}", fill) / "bin"


@cache
def verilator() -> Path:
    if found := shutil.which("verilator"):
        banner = subprocess.run([found, "--version"], capture_output=True, text=True).stdout
        version = re.search(r"(\d+)\.(\d+)", banner)
        if version and tuple(map(int, version.groups())) >= OLDEST_VERILATOR:
            return Path(found)
    return _install("verilator", ">={}.{:03},<6".format(*OLDEST_VERILATOR)) / "verilator"


@cache
def icarus() -> Path:
    return Path(shutil.which("iverilog") or _install("iverilog", ">=12") / "iverilog")


def compiler() -> Path:
    """Return g++, or the compiler that `CXX` names."""
    name = os.environ.get("CXX", "g++")
    if found := shutil.which(name):
        return Path(found)
    raise ToolError(f"the C++ compiler {name} is not on PATH: install g++, or set CXX")


def search_path(tool: Path) -> str:
    """Return PATH with `tool`'s folder last: conda-forge's holds another Python."""
    return os.pathsep.join([os.environ.get("PATH", ""), str(tool.parent)])


def complaint(tool: str, log: str) -> str:
    """Return the lines of a failed tool's log that are most likely to say why."""
    lines = log.splitlines()
    shown = [line for line in lines if "error" in line.lower()][:10] or lines[-10:]
    return "\n".join([f"{tool} failed:", *shown])
