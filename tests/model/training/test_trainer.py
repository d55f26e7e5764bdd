from dataclasses import replace

import pytest
import torch

from dpdforge.model.errors import InputError, TargetError
from dpdforge.model.metrics import nmse_db
from dpdforge.model.model import Model, apply
from dpdforge.model.networks import Architecture, names
from dpdforge.model.training import descent
from dpdforge.model.training.journal import Journal
from dpdforge.model.training.recipe import PAPER, Budget, Recipe
from dpdforge.model.training.scoring import at_scale_of, scores_through, twin_nmse_db
from dpdforge.model.training.sparsity import Sparsity, large_matrices, to_digits
from dpdforge.model.training.trainer import Trainer
from support.modules import Net
from support.training import exact_twin, small_capture

CAPTURE, TWIN = small_capture(), exact_twin()
TRAINER = Trainer(CAPTURE, Recipe(frames=8, frame_samples=32, warmup=5))
SMALL = Architecture("ea_ccf_attgru", {"hidden": 8, "channels": 6})


def aclr_dbc(model):
    return scores_through(model, TWIN, CAPTURE, CAPTURE.test).aclr_dbc


UNCORRECTED_DBC = aclr_dbc(Model(torch.nn.Identity(), "wire"))


@pytest.mark.parametrize("name", names())
def test_every_architecture_learns_in_both_roles(name, monkeypatch):
    monkeypatch.setattr(descent, "_VALIDATIONS", 1)
    trainer = replace(TRAINER, recipe=Recipe(0.1, frames=4, frame_samples=16, warmup=4))
    for twins in ([], [TWIN]):
        untrained, trained = (
            trainer.fit(name, Architecture(name), Budget(steps=steps), twins).recipe
            for steps in (1, 12)
        )
        if "least_squares" in trained:
            assert trained["validation_db"] < -35
        else:
            assert trained["validation_db"] < untrained["validation_db"]


def test_a_twin_follows_the_amplifier():
    twin = TRAINER.fit("twin", Architecture("gru", {"hidden": 8}), Budget(steps=400))
    assert twin_nmse_db(twin, CAPTURE, CAPTURE.test) < -33


def test_least_squares_finds_a_polynomial_amplifier_exactly():
    x = CAPTURE.train.input
    exact = replace(CAPTURE.train, output=x * (2 - (0.3 + 0.1j) * abs(x) ** 2))
    capture = replace(CAPTURE, train=exact, validation=exact)
    twin = Trainer(capture).fit("mp", Architecture("mp", {"taps": 1}), Budget(seconds=60))
    assert twin_nmse_db(twin, capture, exact) < -90


@pytest.mark.parametrize(("architecture", "gain_db"), [(SMALL, 8), (Architecture("gmp"), 20)])
def test_a_predistorter_linearises(architecture, gain_db):
    model = TRAINER.fit("dpd", architecture, Budget(steps=500), [TWIN])
    assert aclr_dbc(model) < UNCORRECTED_DBC - gain_db
    assert (model.twin, model.gain, model.spec) == (TWIN, CAPTURE.gain, CAPTURE.spec)


def test_a_stream_starts_without_a_burst_of_error():
    model = TRAINER.fit("dpd", SMALL, Budget(steps=300), [TWIN])
    starts = CAPTURE.test.input.reshape(-1, 16)[:, :3]
    assert nmse_db(apply(TWIN.module, apply(model.module, starts)), CAPTURE.gain * starts) < -25


def test_every_twin_has_a_say():
    def louder(factor):
        return Model(Net(lambda m, x: factor * m.twin(x), twin=TWIN.module), "louder")

    model = TRAINER.fit("dpd", Architecture("mp"), Budget(steps=5), [louder(1.1), louder(0.9)])
    assert scores_through(model, TWIN, CAPTURE, CAPTURE.test).nmse_db < -30
    model = TRAINER.fit("dpd", SMALL, Budget(steps=300), [louder(1.1), louder(0.9)])
    assert scores_through(model, TWIN, CAPTURE, CAPTURE.test).nmse_db < -25


@pytest.mark.parametrize("digits", [1, 2])
def test_pruning_leaves_the_stated_weights_and_digits(digits):
    model = TRAINER.fit("dpd", SMALL, Budget(steps=400), [TWIN], Sparsity(150, digits))
    weights = torch.cat([matrix.flatten() for matrix in large_matrices(model.module)])
    assert weights.count_nonzero() == 150
    assert torch.equal(to_digits(weights, digits, torch.tensor(0)), weights)
    assert aclr_dbc(model) < UNCORRECTED_DBC - 3


def test_digits_are_the_nearest_powers_of_two():
    weights, none = torch.tensor([0, 0.7, -0.8, 1.4, 1.6, -3.2]), torch.tensor(0)
    assert to_digits(weights, 1, none).tolist() == [0, 0.5, -1, 1, 2, -4]
    assert to_digits(weights, 2, none).tolist() == [0, 0.75, -0.75, 1.5, 1.5, -3]
    assert to_digits(weights, 2, torch.tensor(0.3)).tolist() == [0, 0.5, -1, 1.5, 1.5, -3]


@pytest.mark.parametrize(
    ("recipe", "sparsity"),
    [(TRAINER.recipe, Sparsity(150)), (replace(PAPER, frames=4, frame_samples=64), None)],
)
def test_an_interrupted_run_ends_where_an_unbroken_one_does(
    tmp_path, monkeypatch, recipe, sparsity
):
    def fit(journal, seed=0):
        trainer = replace(TRAINER, recipe=recipe, journal=journal, seed=seed)
        model = trainer.fit("dpd", SMALL, Budget(steps=40), [TWIN], sparsity)
        return torch.nn.utils.parameters_to_vector(model.module.parameters())

    class Interrupted(Journal):
        def record(self, stage, state):
            super().record(stage, state)
            if state["progress"]["steps"] == 27:
                raise KeyboardInterrupt

    monkeypatch.setattr(descent, "_SAVE_SECONDS", 0)
    with pytest.raises(KeyboardInterrupt):
        fit(Interrupted(tmp_path / "journal"))
    journal = Journal(tmp_path / "journal")
    assert journal.stages["dpd dpd"]["progress"]["steps"] == 27
    assert torch.equal(fit(journal), fit(Journal()))
    assert not torch.equal(fit(Journal(), seed=1), fit(Journal()))


def test_the_weights_that_validate_best_are_kept():
    upside_down = replace(CAPTURE.validation, output=-CAPTURE.validation.output)
    trainer = replace(TRAINER, capture=replace(CAPTURE, validation=upside_down))
    twin = trainer.fit("twin", Architecture("gru", {"hidden": 8}), Budget(steps=200))
    assert twin_nmse_db(twin, CAPTURE, CAPTURE.test) > -10


def test_a_loss_that_is_not_finite_stops_the_run():
    broken = Model(Net(lambda m, x: x / 0), "broken")
    with pytest.raises(TargetError, match="loss of dpd dpd became"):
        TRAINER.fit("dpd", SMALL, Budget(steps=5), [broken])


def test_a_capture_takes_the_units_of_its_twins():
    halved = Model(Net(lambda m, x: m.twin(x) / 2, twin=TWIN.module), "halved")
    assert at_scale_of([TWIN], CAPTURE) is CAPTURE
    assert at_scale_of([halved], CAPTURE).gain == pytest.approx(CAPTURE.gain / 2, rel=1e-4)
    with pytest.raises(InputError, match=r"halved has 0\.50 times the gain of exact"):
        at_scale_of([TWIN, halved], CAPTURE)


def test_a_training_goes_on_from_a_copy_of_a_model_and_can_be_watched():
    first = TRAINER.fit("first", SMALL, Budget(steps=60), [TWIN])
    before, seen = first.module.out.weight.clone(), []
    steady = replace(TRAINER, recipe=replace(TRAINER.recipe, learning_rate=1e-3, steady=True))

    def watch(module):
        seen.append(module.out.weight.clone())

    steady.fit("second", SMALL, Budget(steps=5), [TWIN], start=first, watch=watch)
    assert len(seen) == 5 and torch.equal(first.module.out.weight, before)
    assert 0 < (seen[-1] - before).abs().max() < 0.02
    assert steady.recipe.rate_at(0, 0) == steady.recipe.rate_at(500, 0.99) == 1e-3


def test_one_wild_gradient_does_not_stall_a_training():
    def validation_db(size):
        steps = iter(range(99))

        def spike(module):
            return size * sum(w.sum() for w in module.parameters()) if next(steps) == 9 else 0.0

        torch.manual_seed(0)
        run = TRAINER.train("spiked", SMALL.build(), Budget(steps=99), [TWIN], penalty=spike)
        return run.validation_db

    assert validation_db(1e9) < validation_db(0) + 1
