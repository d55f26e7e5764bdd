"""Builds RTL into a program that cocotb can drive, with Verilator."""

import os
import shlex
import shutil
import subprocess
from collections.abc import Sequence
from pathlib import Path
from tempfile import TemporaryDirectory

from cocotb_tools import config

from dpdforge.model.errors import ToolError
from dpdforge.sim import tools

# Only ports are public, or Verilator could optimise no signal away.
_PORTS = ("ap_", "s_axi", "m_axis_", "dac_")
_FLAGS = ["--cc", "--exe", "--vpi", "--prefix", "Vtop", "--timescale", "1ns/1ps", "--no-timing"]
_QUIET = ["-Wno-fatal", "-Wno-lint", "-Wno-style", "--no-MMD"]
_LINKING = r"-Wl,-rpath,\$$ORIGIN/cocotb -Lcocotb -lcocotbvpi_verilator"


def build(files: Sequence[Path], top: str, waves: bool, into: Path) -> None:
    """Make the program `into/top`.

    Neither make nor Verilator's launcher can take a space in a path. So they run in a scratch
    folder, and reach the sources, cocotb and Verilator's own files through links.
    """
    verilator = tools.verilator().resolve()
    with TemporaryDirectory() as name:
        scratch = Path(name)

        def run(*command: str | Path) -> str:
            settings = os.environ | {"VERILATOR_BIN": "./translator"}
            done = subprocess.run(
                command, cwd=scratch, env=settings, capture_output=True, text=True
            )
            if done.returncode:
                raise ToolError(tools.complaint("verilator", done.stdout + done.stderr))
            return done.stdout.strip()

        (scratch / "translator").symlink_to(verilator.with_name("verilator_bin"))
        links = {
            "root": Path(run(verilator, "--getenv", "VERILATOR_ROOT")),
            "cocotb": config.libs_dir,
            "main.cpp": config.share_dir / "lib/verilator/verilator.cpp",
        }
        for link, target in links.items():
            (scratch / link).symlink_to(target)
        (scratch / "rtl").mkdir()
        sources = [f"rtl/{Path(shutil.copy(path, scratch / 'rtl')).name}" for path in files]
        public = (f'public_flat_rw -module "{top}" -var "{ports}*"\n' for ports in _PORTS)
        (scratch / "ports.vlt").write_text("`verilator_config\n" + "".join(public))

        options = ["--top-module", top, "-Mdir", ".", "-o", "program", "-LDFLAGS", _LINKING]
        options += ["--trace", "--trace-depth", "2"] * waves
        run(verilator, *_FLAGS, *_QUIET, *options, "main.cpp", "ports.vlt", *sources)
        make = ["make", f"-j{len(os.sched_getaffinity(0))}", "-f", "Vtop.mk", "VERILATOR_ROOT=root"]
        compiler = shlex.quote(str(tools.compiler()))
        run(*make, f"CXX={compiler}", f"LINK={compiler}", "AR=ar", "OPT_FAST=-O1", "OPT_GLOBAL=-O0")
        shutil.copy(scratch / "program", into / top)
    (into / "cocotb").symlink_to(config.libs_dir)
