"""Writes the Vivado script that implements a design out of context, and its constraints."""

from collections.abc import Sequence
from pathlib import Path

from dpdforge.hls.design import Design
from dpdforge.hls.render import render
from dpdforge.hls.verilog.controller import around_hls


def write(design: Design, folder: Path, rtl_files: Sequence[str]) -> None:
    """Write `folder/vivado`. `rtl_files` are relative to `folder`, in compile order."""
    (folder / "vivado").mkdir(parents=True, exist_ok=True)
    fields = {"design": design, "rtl_files": rtl_files, "around_hls": around_hls(design)}
    for name in ("run_vivado.tcl", "clock.xdc"):
        (folder / "vivado" / name).write_text(render(f"vivado/{name}", **fields))
