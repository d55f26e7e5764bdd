"""`dpdforge report`. What is slow to import is imported only when there is measuring to do."""

import json
import logging
from collections.abc import Sequence
from dataclasses import asdict
from importlib import import_module
from pathlib import Path
from typing import Any, Literal

from dpdforge._result import Result, table
from dpdforge.hls.manifest import DESCRIPTION, claim, read_description
from dpdforge.model.cache import digest
from dpdforge.model.errors import InputError, TargetError
from dpdforge.model.files import write_whole
from dpdforge.reports import yosys
from dpdforge.reports.memo import keep, recall
from dpdforge.reports.page import page
from dpdforge.reports.vendor.flow import launchers, run_vendor_tools
from dpdforge.reports.verdicts import Figures, verdicts

logger = logging.getLogger(__name__)

FORMAT = 1
_PAGE, _FIGURES, _VENDOR = "report/index.html", "report/report.json", "report/vendor.json"
_SOURCES = ["model/*", "hls/*.cpp", "hls/*.h", "hls/*.tcl", "hls/firmware/**/*.*"]


def report(
    folder: str | Path, *, vendor: bool = False, skip: Literal["vitis", "vivado"] | None = None
) -> Result:
    """Measure a design, and write `report/index.html` and `report/report.json` in its folder.

    With `vendor`, also run Vitis HLS and Vivado, or the one that `skip` leaves. Their figures stay
    in later reports until the design's sources change.
    """
    if skip and not vendor:
        raise InputError(f"--skip {skip} needs --vendor")
    folder = Path(folder)
    said = read_description(folder)
    if not said.keys() >= {"rtl", "data"}:
        raise InputError(f"{folder / DESCRIPTION} is incomplete: compile the design again")
    commands = launchers(skip) if vendor else {}
    sources = _digest_of(folder, [DESCRIPTION, *said["rtl"], *_SOURCES])
    measured = _measured(folder, sources, said["data"])
    curves = measured.pop("curves")
    claim(folder, _PAGE, _FIGURES, _VENDOR)

    with_scripts = digest(sources, _digest_of(folder, ["vivado/*.tcl", "vivado/*.xdc"]))
    if vendor:
        kept = {"format": FORMAT, "sources": with_scripts, **_run_vendor(folder, commands)}
        write_whole(folder / _VENDOR, json.dumps(kept, indent=2).encode())
    figures = {"format": FORMAT, **measured, "vendor": _kept_vendor(folder, with_scripts)}
    answers = verdicts(figures)
    passed = all(answer.state != "fail" for answer in answers)
    figures = {"passed": passed, "verdicts": [answer._asdict() for answer in answers], **figures}
    write_whole(folder / _FIGURES, (json.dumps(figures, indent=2) + "\n").encode())
    write_whole(folder / _PAGE, page(figures, curves).encode())

    marks = {"pass": "", "caution": "CAUTION  ", "fail": "FAILED  "}
    rows = {a.question: f"{marks[a.state]}{a.answer}: {a.detail} ({a.source})" for a in answers}
    summary = table(rows | {"Report": str(folder / _PAGE)})
    return Result(figures | {"page": str(folder / _PAGE)}, summary, passed)


def _digest_of(folder: Path, patterns: Sequence[str]) -> str:
    files = [file for each in patterns for file in sorted(folder.glob(each)) if file.is_file()]
    return digest(*files)


def _measured(folder: Path, sources: str, data: str | None) -> Figures:
    """Measure the design, unless this dpdforge has done so before, with the same capture."""
    layers = (import_module(f"dpdforge.{name}") for name in ("model", "hls", "sim", "reports"))
    program = [_digest_of(Path(layer.__path__[0]), ["**/*.py"]) for layer in layers]
    captures = [Path(name) for name in data.split(",")] if data else []
    files = (file for path in captures for file in sorted([path, *path.glob("*")]))
    stamps = [(file.stat().st_size, file.stat().st_mtime_ns) for file in files if file.is_file()]
    key = yosys.key(sources, program, stamps)
    measured: Figures | None = recall("report", key)
    if measured is None:
        from dpdforge.hls.folder import DesignFolder
        from dpdforge.reports.measure import measure

        measured = measure(DesignFolder(folder))
        if measured["radio"]["measured_signal"] or not data:  # Next time it may be within reach.
            keep("report", key, measured)
    return measured


def _run_vendor(folder: Path, commands: dict[str, list[str]]) -> Figures:
    from dpdforge.hls.folder import DesignFolder
    from dpdforge.sim.check import check
    from dpdforge.sim.rtl import Rtl

    opened = DesignFolder(folder)

    def bench(files: Sequence[Path]) -> Figures:
        found = check(opened, rtl=Rtl(files, opened.design.top, files[0].parent.resolve()))
        if found["faults"]:
            raise TargetError("; ".join(found["faults"]))
        return {key: found[key] for key in ("sustained_rate_hz", "latency_cycles", "latency_us")}

    return asdict(run_vendor_tools(opened.design, folder, commands, bench))


def _kept_vendor(folder: Path, sources: str) -> Any:
    """Return what the vendor's tools last found, if it was in these same sources."""
    try:
        kept = json.loads((folder / _VENDOR).read_bytes())
    except FileNotFoundError:
        return None
    except ValueError:
        kept = {}
    if kept.pop("sources", None) != sources or kept.pop("format") != FORMAT:
        logger.warning("%s is stale, so it is left out: run with --vendor again", folder / _VENDOR)
        return None
    return kept
