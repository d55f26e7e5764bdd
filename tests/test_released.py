"""Files that a release wrote still open, whole. Each archive is a checkpoint and its design."""

import shutil
from pathlib import Path

import numpy as np
import pytest

import dpdforge
from dpdforge.hls.control.image import read_image
from dpdforge.hls.folder import DesignFolder
from dpdforge.hls.golden import Reloads, golden_streams
from dpdforge.hls.vectors import read_vectors

ARCHIVES = sorted(Path(__file__).with_name("released").glob("*.tar.xz"))


@pytest.mark.parametrize("archive", ARCHIVES, ids=lambda path: path.name)
def test_it_opens(archive, tmp_path):
    shutil.unpack_archive(archive, tmp_path)
    folder = DesignFolder(tmp_path / "design")
    given, expected = (
        read_vectors(folder.path / f"vectors/{n}.txt") for n in ("input", "expected")
    )
    design, reloads = folder.design, None
    if design.control:
        banks = np.loadtxt(folder.path / "vectors/banks.txt", np.int64).T
        tags = np.loadtxt(folder.path / "vectors/input.txt")[:, 2] >= 2
        reloads = Reloads(tuple(banks), np.split(tags, np.cumsum([*map(len, given)])[:-1]))
        assert np.array_equal(read_image(folder.path / "control/trained.bin", design), banks[0])
    outputs = golden_streams(design.netlist, design.plan, given, reloads)
    assert np.array_equal(np.concatenate(outputs), np.concatenate(expected))

    simulated = dpdforge.simulate(folder.path, samples=200, simulator="icarus")
    assert simulated.passed and simulated["error_db"] < -40
    floats, fixed = map(dpdforge.evaluate, (tmp_path / "model.safetensors", folder.path))
    assert fixed["aclr_dbc"] == pytest.approx(floats["aclr_dbc"], abs=1)
