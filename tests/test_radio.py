"""`dpdforge sim --radio` passes a good wrapper, and says what is wrong with a bad one."""

import json
import shutil

import pytest
import torch

import dpdforge
from dpdforge.model.networks import Architecture
from support.commands import command

QUICKLY = ["--radio", "--samples", 400, "--simulator", "icarus"]


@pytest.fixture(scope="module")
def built(tmp_path_factory):
    torch.manual_seed(0)
    folder = tmp_path_factory.mktemp("built")
    module = Architecture("gru", {"hidden": 1}).build()
    dpdforge.compile(module, folder, sample_rate_hz=200e6, error_db=-40, converter_beat=4)
    return folder


@pytest.fixture
def design(built, tmp_path):
    return shutil.copytree(built, tmp_path / "a design")


def test_the_latency_and_the_level_are_as_described(built):
    said = json.loads((built / "design.json").read_text())["radio"]
    assert (said["samples_per_beat"], said["clock_hz"]) == (4, 50e6)
    result = dpdforge.simulate(built, radio=True, samples=1001, simulator="icarus")
    assert result.passed and not result["clipped"]
    assert result["latency_cycles"] == said["latency_cycles"]
    assert -4 < result["peak_dbfs"] < -0.9
    assert f"{said['latency_cycles']} converter clocks" in str(result)


@pytest.mark.parametrize(
    ("module", "right", "wrong", "fault"),
    [
        ("timer", "<= {stored, read}", "<= {read, read}", "should have TVALID 1"),
        ("restart", "|| fault || alarm_seen", "|| fault", "underflow was raised"),
    ],
)
def test_a_broken_wrapper_fails(design, capsys, module, right, wrong, fault):
    (path,) = design.glob(f"radio/*_{module}.v")
    path.write_text(path.read_text().replace(right, wrong))
    status, said = command(capsys, "sim", design, *QUICKLY)
    assert status == 1 and not said["bit_exact"] and fault in said["faults"][0]


def test_bad_requests(design, capsys):
    requests = {
        "give 1 to": ["sim", design, "--radio", "--samples", 10**12],
        "without --radio": ["sim", design, "--radio", "--waves"],
        "give one of 1, 2": ["hls", "ea_ccf_attgru", "--out", design, "--converter-beat", 3],
    }
    for message, arguments in requests.items():
        status, said = command(capsys, *arguments)
        assert status == 2 and message in said["error"]


def test_a_folder_from_before_the_wrapper(design, capsys):
    description = json.loads((design / "design.json").read_text())
    del description["radio"]
    (design / "design.json").write_text(json.dumps(description))
    status, said = command(capsys, "sim", design, *QUICKLY)
    assert status == 2 and "has no converter wrapper: compile" in said["error"]
