"""Images, and the two drivers against a mock of the registers."""

import runpy
import subprocess
from dataclasses import replace
from pathlib import Path

import numpy as np
import pytest

from dpdforge.hls.coefficients import trained
from dpdforge.hls.control import software
from dpdforge.hls.control.image import read_image, write_image
from dpdforge.hls.control.registers import register_map
from dpdforge.hls.corners import other_bank
from dpdforge.hls.render import render
from dpdforge.model.errors import InputError
from dpdforge.sim.tools import compiler
from support.netlists import design_of, reloadable_netlist

DESIGN = design_of(reloadable_netlist())
AT = register_map(DESIGN).addresses
BANK = other_bank(DESIGN.netlist)
LOADED = [*((AT["staged"] + 4 * n, word % 2**32) for n, word in enumerate(BANK)), (AT["commit"], 1)]


@pytest.fixture(scope="module")
def folder(tmp_path_factory):
    folder = tmp_path_factory.mktemp("design")
    software.write(DESIGN, folder)
    write_image(folder / "good", DESIGN, BANK)
    write_image(folder / "other", replace(DESIGN, identifier=78), BANK)
    write_image(folder / "wide", DESIGN, BANK + 1024)
    good = (folder / "good").read_bytes()
    spoilt = {"short": good[:-4], "flipped": good[:20] + b"?" + good[21:], "empty": b""}
    for name, content in spoilt.items():
        (folder / name).write_bytes(content)
    return folder


def test_an_image_gives_its_bank_back(folder):
    assert np.array_equal(read_image(folder / "good", DESIGN), BANK)
    assert np.array_equal(
        read_image(folder / "control/trained.bin", DESIGN), trained(DESIGN.netlist)
    )


@pytest.mark.parametrize(
    ("name", "cause"),
    [
        ("other", "belongs to design 0x0000004e"),
        ("short", "damaged"),
        ("flipped", "damaged"),
        ("empty", "not a coefficient image"),
        ("wide", "past 11 bits"),
    ],
)
def test_a_bad_image_is_refused(folder, name, cause):
    with pytest.raises(InputError, match=cause):
        read_image(folder / name, DESIGN)


class Mmio(dict):
    def __init__(self):
        super().__init__({AT["identifier"]: 77, AT["coefficients"]: 21, AT["busy"]: 0})
        self.written = []

    def read(self, address):
        return self[address]

    def write(self, address, word):
        self[address] = word
        self.written.append((address, word))


def test_the_python_driver(folder):
    core = runpy.run_path(folder / "control/dut.py")["Predistorter"](mmio := Mmio())
    for name in ("other", "short", "flipped", "empty"):
        with pytest.raises(ValueError, match="image"):
            core.load((folder / name).read_bytes())
    with pytest.raises(ValueError, match="does not fit"):
        core.limit = 2**16
    core.load((folder / "good").read_bytes())
    core.bypass = True
    assert mmio.written == [*LOADED, (AT["bypass"], 1)] and core.bypass == 1
    mmio[AT["busy"]] = 1
    with pytest.raises(TimeoutError):
        core.load((folder / "good").read_bytes(), timeout_s=0)


def test_the_c_header(folder):
    (folder / "load.c").write_text(
        """
        #include <stdint.h>
        #include <stdio.h>
        static uint32_t bus[1 << 16] = {77, 21}, image[64];
        #define DUT_READ(base, at) bus[((base) + (at)) / 4]
        #define DUT_WRITE(base, at, word) printf("%d %u\\n", (int)(at), DUT_READ(base, at) = (word))
        #include "control/dut.h"
        int main(void) { return dut_load(0, image, fread(image, 4, 64, stdin)); }
        """
    )
    flags = ["-x", "c", "-std=c99", "-Wall", "-Wextra", "-Werror", "-pedantic"]
    subprocess.run([compiler(), *flags, "load.c", "-o", "load"], cwd=folder, check=True)

    def load(name):
        done = subprocess.run(
            folder / "load", input=(folder / name).read_bytes(), capture_output=True
        )
        return done.returncode, [tuple(map(int, line.split())) for line in done.stdout.splitlines()]

    assert load("good") == (0, LOADED)
    assert [*map(load, ("short", "flipped", "empty", "other"))] == [(1, [])] * 3 + [(2, [])]


def test_the_manual_has_the_register_table():
    manual = (Path(__file__).parents[3] / "docs/reloading.md").read_text()
    assert render("control/table.md", map=register_map(DESIGN)) in manual
