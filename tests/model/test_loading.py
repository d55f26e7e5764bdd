import json
from dataclasses import replace

import numpy as np
import pytest
import safetensors.torch
import torch

from dpdforge.model.checkpoint import read_safetensors, save_checkpoint
from dpdforge.model.errors import InputError
from dpdforge.model.loading import load_model
from dpdforge.model.metrics import score
from dpdforge.model.model import Model, apply
from dpdforge.model.networks import Architecture
from dpdforge.model.shipped import shipped_names
from dpdforge.model.signals import DEFAULT_SPEC, from_columns, ofdm

SIGNAL = ofdm(symbols=1)[:300]
SAVERS = {
    ".pt": torch.save,
    ".npz": lambda weights, path: np.savez(path, **weights),
    ".safetensors": safetensors.torch.save_file,
}


def random_model(name="ea_ccf_attgru", **options):
    architecture = Architecture(name, {"hidden": 5} | options)
    return Model(architecture.build(), name, architecture)


def assert_same(loaded, model):
    assert loaded.architecture == model.architecture
    np.testing.assert_array_equal(apply(loaded.module, SIGNAL), apply(model.module, SIGNAL))


def test_streams_side_by_side_do_not_mix():
    module, streams = random_model().module, SIGNAL.reshape(2, 3, 50)
    np.testing.assert_allclose(
        apply(module, streams)[1, 2], apply(module, streams[1, 2]), atol=1e-6
    )


def test_a_checkpoint_keeps_its_facts_and_its_twins(tmp_path):
    facts = {"spec": DEFAULT_SPEC, "gain": 2.5, "data": "mesure à 25 °C", "recipe": {"seed": 3}}
    model = replace(
        random_model(), twin=random_model("gru"), unseen_twin=random_model("ac_lstm"), **facts
    )
    save_checkpoint(model, tmp_path / "new" / "m.safetensors")
    loaded = load_model(tmp_path / "new" / "m.safetensors")
    assert {key: getattr(loaded, key) for key in facts} == facts
    assert_same(loaded, model)
    assert_same(loaded.twin, model.twin)
    assert_same(loaded.unseen_twin, model.unseen_twin)
    assert [path.name for path in (tmp_path / "new").iterdir()] == ["m.safetensors"]


@pytest.mark.parametrize("suffix", SAVERS)
@pytest.mark.parametrize(
    ("name", "options"),
    [
        ("ea_ccf_attgru", {"channels": 3, "dual_track": True}),
        ("ea_ccf_attgru", {"channels": 0, "envelope": False, "attention": False, "bypass": False}),
        ("gru", {"layers": 2}),
    ],
)
def test_a_bare_state_dict_of_any_size_is_recognised(tmp_path, suffix, name, options):
    model = random_model(name, **options)
    SAVERS[suffix](model.module.state_dict(), tmp_path / f"m{suffix}")
    assert_same(load_model(tmp_path / f"m{suffix}"), model)


@pytest.mark.parametrize("suffix", SAVERS)
@pytest.mark.parametrize("kept", [0, 0.01, 0.5, 0.99])
def test_a_truncated_file_is_named(tmp_path, suffix, kept):
    path = tmp_path / f"m{suffix}"
    SAVERS[suffix](random_model().module.state_dict(), path)
    path.write_bytes(path.read_bytes()[: int(kept * path.stat().st_size)])
    with pytest.raises(InputError, match=f"m{suffix} is (truncated|damaged)"):
        load_model(path)


@pytest.mark.parametrize(
    ("spoil", "message"),
    [
        (
            lambda w: w["gru.weight_hh_l0"][3, 4].fill_(np.nan),
            r"weight_hh_l0 has a NaN at \[3, 4\]",
        ),
        (lambda w: w["alpha"].fill_(np.inf), "alpha has an infinity"),
        (lambda w: w.update({"out.weight": torch.ones(5, 2)}), r"out.weight .*\[5, 2\].*\[2, 5\]"),
        (lambda w: w.pop("gate.bias"), "lacks gate.bias"),
        (lambda w: w.pop("gru.weight_hh_l0"), "no matrix gru.weight_hh_l0"),
        (lambda w: w.update(extra=torch.ones(1)), "has extra"),
        (lambda w: w.update(epoch=3), "not a bare state dict"),
        (lambda w: w.clear(), "holds nothing"),
    ],
)
def test_bad_weights_are_named(tmp_path, spoil, message):
    weights = random_model().module.state_dict()
    spoil(weights)
    torch.save(weights, tmp_path / "m.pt")
    with pytest.raises(InputError, match=message):
        load_model(tmp_path / "m.pt")


def test_a_pickled_module_is_not_unpickled(tmp_path):
    torch.save(random_model().module, tmp_path / "m.pt")
    with pytest.raises(InputError, match="Python objects"):
        load_model(tmp_path / "m.pt")


@pytest.mark.parametrize(
    ("change", "message"),
    [
        ({"format_version": "2"}, "format 2.*upgrade"),
        ({"signal": "{"}, "damaged metadata"),
        ({"architecture": json.dumps({"name": "os.path"})}, "no architecture"),
    ],
)
def test_unusable_metadata_is_explained(tmp_path, change, message):
    path = tmp_path / "m.safetensors"
    save_checkpoint(random_model(), path)
    tensors, metadata = read_safetensors(path)
    safetensors.torch.save_file(tensors, path, metadata | change)
    with pytest.raises(InputError, match=message):
        load_model(path)


def test_a_missing_file_lists_the_shipped_models():
    with pytest.raises(InputError, match=r"ea_ccf is not a file.*twin_gru23"):
        load_model("ea_ccf")


def test_a_users_function_gives_the_same_module_every_time(tmp_path):
    script = tmp_path / "mine.py"
    script.write_text("import torch\ndef build(): return torch.nn.Linear(2, 2)\nthree = lambda: 3")
    assert_same(load_model(f"{script}:build"), load_model(f"{script}:build"))
    for source, message in ((":three", "returned a int"), (":none", "'none'"), ("", "py:name")):
        with pytest.raises(InputError, match=message):
            load_model(f"{script}{source}")


@pytest.mark.parametrize("name", shipped_names())
def test_a_shipped_model_says_how_it_was_made(name):
    model = load_model(name)
    assert model.spec and model.gain and model.data
    assert {"origin", "arguments"} & model.recipe.keys()


def test_the_reference_models_score_as_published(shared):
    folder = shared / "reference"
    x = np.load(folder / "dpa160_test_input.npy")
    x = x if np.iscomplexobj(x) else from_columns(x)
    output = apply(load_model(folder / "dpd_dense.npz").module, x)
    twin = load_model("twin_gru23")
    scores = score(apply(twin.module, output), twin.gain * x, twin.spec)
    assert (scores.aclr_dbc, scores.nmse_db) == pytest.approx((-75.81, -69.23), abs=0.02)
