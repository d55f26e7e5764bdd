"""Runs the examples on each page of the manual, and checks that it names what there is.

So that this is quick, the flagship's name stands for a tiny network, and each function is given a
small budget. The tutorial has a test of its own, at full size.
"""

import re
import runpy
import shlex
import sys
from argparse import _SubParsersAction
from functools import partial
from pathlib import Path
from types import SimpleNamespace

import numpy as np
import pandas as pd
import pytest

import dpdforge
from dpdforge.cli import _parser, main
from dpdforge.hls.control.registers import register_map
from dpdforge.hls.folder import DesignFolder
from dpdforge.model.datasets import load_capture
from dpdforge.model.loading import load_model
from dpdforge.model.model import apply
from dpdforge.model.signals import to_columns
from dpdforge.sim.check import check
from support import vendor

ROOT = Path(__file__).parents[1]
PAGES = [ROOT / "README.md", *sorted((ROOT / "docs").glob("*.md"))]
# These need AMD's tools or a cluster, so they are only parsed.
ELSEWHERE = re.compile(r"--vendor|--scheduler|SLURMCluster")
SMALL_BUDGETS = {
    "simulate": {"samples": 256, "simulator": "icarus"},
    "train": {"minutes": None, "steps": 8, "fit_twins": 2},
    "study": {"quick": True, "steps": None, "seeds": None, "workers": 1},
    "explore": {"trials": 1, "steps": 8, "architecture": ["mp"], "start": [], "workers": 1},
    "adapt": {"steps": 50},
    "closed_loop": {"rounds": 1, "steps": 50},
}


def examples(page):
    return re.findall(r"```(sh|python)\n(.*?)```", page.read_text(), re.DOTALL)


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_links(page):
    for target, anchor in re.findall(r"\]\((?!http)([^)#]*)#?([^)]*)\)", page.read_text()):
        path = page.parent / (target or page.name)
        assert path.is_file(), target
        if anchor:
            titles = re.findall(r"^#+ (.*)", path.read_text(), re.MULTILINE)
            assert anchor in [re.sub(r"[^\w -]", "", t).lower().replace(" ", "-") for t in titles]


def test_every_function_and_option_is_in_the_manual():
    manual = "".join(page.read_text() for page in PAGES)
    (commands,) = (a.choices for a in _parser()._actions if isinstance(a, _SubParsersAction))
    options = {name for parser in commands.values() for name in parser._option_string_actions}
    assert not [name for name in options - {"-h"} if not re.search(rf"{name}\b", manual)]
    reference = (ROOT / "docs/commands.md").read_text()
    assert not [name for name in dpdforge.__all__ if f"| `{name}` |" not in reference]


@pytest.fixture(scope="module")
def desk(tmp_path_factory):
    """A folder with the files that the examples speak of."""
    desk, capture = tmp_path_factory.mktemp("desk"), load_capture("DPA_160MHz")
    tiny = desk / "ea_ccf_attgru.safetensors"
    sizes = {"hidden": 2, "channels": 2, "attention": False}
    common = {"data": "DPA_160MHz", "twin": "twin_gru23", "steps": 400, "warmup": 4}
    dpdforge.train("dpd", "ea_ccf_attgru", out=tiny, options=sizes, **common)
    (desk / "my.safetensors").write_bytes(tiny.read_bytes())
    x, y = capture.test.input[:16384], capture.test.output[:16384]
    np.save(desk / "in.npy", x)
    columns = np.hstack([to_columns(x), to_columns(y)])
    pd.DataFrame(columns, columns=["I_in", "Q_in", "I_out", "Q_out"]).to_csv(desk / "bench.csv")
    for day, drift in (("monday", 1.04 + 0.1j), ("friday", 1.08 + 0.2j)):
        np.save(desk / f"{day}.npy", [x, drift * apply(load_model("twin_gru23").module, x)])
    (desk / "timing_summary_routed.rpt").write_text(vendor.timing())
    return desk


@pytest.fixture
def in_small(desk, monkeypatch):
    """Work at the desk, with a tiny network for the flagship and a small budget for the rest."""
    monkeypatch.chdir(desk)

    def small(function, budget, *arguments, **options):
        if function.__name__ == "compile" and arguments[:1] == ("ea_ccf_attgru",):
            arguments = (desk / "ea_ccf_attgru.safetensors", *arguments[1:])
        if options.get("model") == "ea_ccf_attgru":
            options["model"] = desk / "ea_ccf_attgru.safetensors"
        return function(*arguments, **options | budget)

    for name in dpdforge.__all__:
        function = partial(small, getattr(dpdforge, name), SMALL_BUDGETS.get(name, {}))
        monkeypatch.setitem(vars(dpdforge), name, function)
    quick = partial(check, samples=512, simulator="icarus")
    monkeypatch.setattr("dpdforge.reports.measure.check", quick)
    if not Path("build/ea_ccf_attgru").exists():
        dpdforge.compile("ea_ccf_attgru", "build/ea_ccf_attgru")


def board_modules():
    """Stand in for PYNQ, with registers that answer as the design in build/live would."""
    folder = DesignFolder(Path("build/live"))
    values = {r.address: r.value for r in register_map(folder.design).registers}
    mmio = SimpleNamespace(read=values.get, write=values.__setitem__)
    Path("adapted.bin").write_bytes((folder.path / "control/trained.bin").read_bytes())
    driver = runpy.run_path(folder.path / f"control/{folder.design.top}.py")
    return {
        "pynq": SimpleNamespace(MMIO=lambda *_: mmio),
        folder.design.top: SimpleNamespace(**driver),
    }


@pytest.mark.parametrize(
    "page",
    [p for p in PAGES if examples(p) and p.stem not in ("README", "tutorial")],
    ids=lambda p: p.name,
)
def test_examples(page, in_small, capsys, monkeypatch):
    for language, code in examples(page):
        if language == "python":
            program = compile(code, page.name, "exec")
            if not ELSEWHERE.search(code):
                for name, module in (board_modules() if "pynq" in code else {}).items():
                    monkeypatch.setitem(sys.modules, name, module)
                exec(program, {})
            continue
        for line in re.findall(r"^dpdforge (.*)", code.replace("\\\n", ""), re.MULTILINE):
            arguments = shlex.split(line, comments=True)
            _parser().parse_args(arguments)
            if not ELSEWHERE.search(line):
                # On so small a budget, a target may well be missed.
                allowed = (0, 1) if re.search("--aclr|--share|^loop|^adapt", line) else (0,)
                assert main(arguments) in allowed, capsys.readouterr()
