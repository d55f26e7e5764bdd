import csv
import json

import pytest
from matplotlib.image import imread

import dpdforge
from dpdforge.model.errors import InputError
from dpdforge.studies import NAMES
from support.captures import SPEC, clean_pair, write_csv
from support.commands import command


@pytest.fixture(autouse=True)
def own_jobs(tmp_path, monkeypatch):
    monkeypatch.setattr("dpdforge.jobs.store.cache_root", lambda: tmp_path / "cache")


def test_every_study_runs_on_a_users_capture_and_no_job_runs_twice(tmp_path, capsys):
    capture, out = write_csv(tmp_path / "bench.csv", *clean_pair()), tmp_path / "out"
    options = ["--data", capture, "--rate", SPEC.sample_rate_hz, "--bandwidth", SPEC.bandwidth_hz]
    options += ["--quick", "--out", out, "--workers", 1]
    status, said = command(capsys, "study", "all", *options)
    assert list(said["studies"]) == list(NAMES)
    for name, study in said["studies"].items():
        assert json.loads((out / f"{name}.json").read_text())["rows"] == study["rows"]
        assert imread(out / f"{name}.png").std() > 0
        with (out / f"{name}.csv").open() as file:
            listed = {line["row"] for line in csv.DictReader(file)}
        assert listed == {row["label"] for row in study["rows"]}
        assert any(row["paper"] for row in study["rows"]) and study["remarks"] == []

    assert status == 0
    full = said["studies"]["ablations"]["rows"][0]
    assert full["aclr_dbc"] == said["studies"]["backoff"]["rows"][0]["aclr_dbc"]
    assert full["aclr_dbc"] != full["unseen_aclr_dbc"]
    assert f"{full['aclr_dbc']:.2f} (-65.91)" in (out / "ablations.md").read_text()
    floats, wide, *_, narrow, chosen = said["studies"]["quantisation"]["rows"]
    assert wide["nmse_db"] == pytest.approx(floats["nmse_db"], abs=0.05)
    assert wide["lut"] > narrow["lut"] and wide["lanes"] == 2

    status, again = command(capsys, "study", "backoff", "--hardware", *options)
    assert status == 0 and again["jobs"]["ran"] == 0
    assert again["rows"][0]["lut"] == chosen["lut"]


@pytest.mark.parametrize(
    ("name", "options", "message"),
    [
        ("table4", {}, "no study is called 'table4': choose from operations"),
        ("bench", {}, "no study"),
        ("noise", {"steps": 0}, "steps is 0"),
        ("noise", {"seeds": 1000}, "seeds is 1000: give 1 to 100"),
        ("noise", {"data": "DPA_1GHz"}, "DPA_1GHz is no file"),
        ("noise", {"twin": "twin_gru40"}, "twin_gru40 is the unseen twin too"),
        ("noise", {"twin": "ea_ccf_attgru"}, "is a predistorter"),
        ("noise", {"twin": "twin_apa_gru32"}, "models an amplifier at 9.8304e\\+08"),
    ],
)
def test_bad_input_is_explained_and_nothing_is_written(tmp_path, name, options, message):
    with pytest.raises(InputError, match=message):
        dpdforge.study(name, tmp_path / "out", **options)
    assert not any(tmp_path.iterdir())


def test_a_file_in_place_of_the_folder_is_kept(tmp_path):
    (tmp_path / "notes").write_text("mine")
    with pytest.raises(InputError, match="is a file"):
        dpdforge.study("operations", tmp_path / "notes")
    assert (tmp_path / "notes").read_text() == "mine"
