import json
from concurrent.futures import ThreadPoolExecutor
from dataclasses import replace
from types import SimpleNamespace

import pytest

import dpdforge
from dpdforge._explore import _starts
from dpdforge.exploring.space import ARCHITECTURES
from dpdforge.hls.folder import DesignFolder
from dpdforge.model.errors import InputError
from dpdforge.model.loading import load_model
from dpdforge.model.metrics import score
from dpdforge.model.model import apply
from support.commands import command
from support.jobs import cluster_on_loopback, wait_until
from support.training import small_capture

# The amplifier of `small_capture`, in a file that no worker can import.
TWINS = """
import torch

class Twin(torch.nn.Module):
    def __init__(self, compression=0.12):
        super().__init__()
        self.compression = compression

    def forward(self, x):
        z = torch.view_as_complex(x + 0.1 * torch.nn.functional.pad(x, (0, 0, 1, 0))[:, :-1])
        return torch.view_as_real(2 * z * (1 - (self.compression + 0.05j) * z.abs() ** 2))

def harder():
    return Twin(0.14)
"""
TRIALS = 4


@pytest.fixture(scope="module")
def searched(tmp_path_factory):
    """A search on a scheduler with two workers, of which one is killed in the middle of a job."""
    folder, home = tmp_path_factory.mktemp("client"), tmp_path_factory.mktemp("workers")
    (folder / "twins.py").write_text(TWINS)
    options = {
        "data": small_capture(),
        "twin": f"{folder}/twins.py:Twin",
        "unseen_twin": f"{folder}/twins.py:harder",
        "architecture": "mp",
        "trials": TRIALS,
        "batch": 2,
        "steps": 2,
    }
    with pytest.MonkeyPatch.context() as patch:
        patch.setenv("DPDFORGE_CACHE", str(folder / "cache"))
        with ThreadPoolExecutor(1) as thread, cluster_on_loopback(2, home) as (cluster, processes):
            where = {"out": folder / "out", "scheduler": cluster.scheduler_address}
            search = thread.submit(dpdforge.explore, **options, **where, aclr_dbc=-40)

            def busy():
                assert not search.done(), search.result()
                for worker in list(cluster.scheduler.workers.values()):
                    if any(task.key.startswith("execute") for task in list(worker.processing)):
                        return worker.name

            processes[wait_until(busy)].kill()
            result = search.result(timeout=600)
            survivors = len(cluster.scheduler.workers)
        yield SimpleNamespace(
            result=result, options=options, out=folder / "out", home=home, survivors=survivors
        )


def test_a_search_gets_every_result_though_a_worker_is_killed(searched):
    assert searched.survivors == 1
    result = searched.result
    assert len(result["points"]) + len(result["refused"]) == TRIALS and not result["failed"]
    assert not list(searched.home.iterdir())


def test_the_chosen_design_is_the_one_that_was_scored(searched):
    result, capture = searched.result, searched.options["data"]
    meeting = [each for each in result["points"] if each["validation"]["aclr_dbc"] <= -40]
    chosen = result["chosen"]
    assert result.passed and chosen["share"] == min(each["share"] for each in meeting)
    design = DesignFolder(searched.out / "design")
    assert design.description["estimate"]["total"] == chosen["resources"]
    for name, twin, x in (
        ("validation", "twin", capture.validation.input),
        ("test", "twin", capture.test.input),
        ("unseen", "unseen_twin", capture.test.input),
    ):
        output = apply(load_model(searched.options[twin]).module, design.run(x))
        scores = score(output, capture.gain * x, capture.spec)
        assert scores.aclr_dbc == pytest.approx(chosen[name]["aclr_dbc"], abs=1e-3)


def test_the_front_is_written_with_each_budget(searched):
    written = json.loads((searched.out / "explore.json").read_text())
    assert written["front"] == searched.result["front"]
    assert (searched.out / "pareto.png").read_bytes().startswith(b"\x89PNG")
    for point in written["front"]:
        budget = load_model(searched.out / point["checkpoint"]).recipe["budget"]
        assert budget.items() >= point["budget"].items()
        assert point["network"] in str(searched.result)


def test_another_target_runs_nothing_again_and_may_be_missed(searched, tmp_path):
    (tmp_path / "notes.txt").write_text("mine")
    result = dpdforge.explore(**searched.options, out=tmp_path, aclr_dbc=-150)
    assert result["jobs_run"] == 0 and result["points"] == searched.result["points"]
    assert not result.passed and "NOT MET" in str(result)
    assert not (tmp_path / "design").exists() and (tmp_path / "notes.txt").read_text() == "mine"


def test_a_design_folder_is_not_overwritten(searched):
    with pytest.raises(InputError, match="a folder of its own"):
        dpdforge.explore(**searched.options, out=searched.out / "design")


def test_the_unseen_twin_has_to_be_unseen(searched, tmp_path):
    options = searched.options | {"unseen_twin": searched.options["twin"]}
    with pytest.raises(InputError, match="is a training twin"):
        dpdforge.explore(**options, out=tmp_path)


def test_shipped_models_start_a_search_of_their_own_data():
    capture, their_twin = replace(small_capture(), name="DPA_160MHz"), load_model("twin_gru23")
    assert {each.name for each in _starts([], ARCHITECTURES, capture, None)} == {
        f"ea_ccf_attgru{suffix}" for suffix in ("", "_dense", "_small")
    }
    assert not _starts([], ["mp"], capture, None)
    assert not _starts([], ARCHITECTURES, small_capture(), None)
    assert not _starts([], ARCHITECTURES, capture, their_twin)
    with pytest.raises(InputError, match="trained through the unseen twin"):
        _starts([load_model("ea_ccf_attgru")], ARCHITECTURES, capture, their_twin)


@pytest.mark.parametrize(
    ("options", "message"),
    [
        (["--aclr", "60"], "aclr_dbc is 60.0: give a level below zero"),
        (["--aclr", "nan"], "aclr_dbc is nan"),
        (["--trials", "-1"], "trials is -1"),
        (["--batch", "0"], "batch is 0"),
        (["--workers", "0"], "workers is 0"),
        (["--architecture", "grue"], "no architecture is called 'grue'"),
        (["--twin", "twin_gru23", "--fit-twins", "3"], "drop --fit-twins or --twin"),
    ],
)
def test_bad_options_are_refused_before_any_work(capsys, tmp_path, options, message):
    status, figures = command(capsys, "explore", "--data=none", "--out", tmp_path / "out", *options)
    assert status == 2 and message in figures["error"]
    assert not (tmp_path / "out").exists()
