"""Section 4.7: training on through a feedback path that is late by a fraction of a sample."""

from dataclasses import replace

import numpy as np
import torch
from scipy.optimize import minimize_scalar
from torch import Tensor, nn

from dpdforge.model.capture import Capture
from dpdforge.model.metrics import nmse_db, score
from dpdforge.model.model import Model, apply
from dpdforge.model.networks._features import window
from dpdforge.model.training.recipe import Budget, Recipe
from dpdforge.model.training.trainer import Trainer
from dpdforge.studies import work
from dpdforge.studies.bench import Bench, Trial
from dpdforge.studies.charts import against
from dpdforge.studies.networks import PROPOSED
from dpdforge.studies.table import CHANGE, UNSEEN, Columns, Table, compare

_REACH = 3
_RECIPE = Recipe(learning_rate=0.03)
_STEPS_SHARE = 0.25
_SCORES: Columns = {
    "nmse_db": ("NMSE, dB", ".2f"),
    "realigned_nmse_db": ("Realigned NMSE, dB", ".2f"),
    "aclr_dbc": ("ACLR, dBc", ".2f"),
}
_PAPER = {  # By delay in samples. Most are given as changes from the figures at zero.
    -0.5: (None, -43.77, -63.67),
    -0.3: (),
    -0.2: (),
    -0.1: (None, -55.93, -67.07),
    -0.05: (-32.81, -58.19, -67.59),
    0.0: (-60.26, -60.26, -68.01),
    0.05: (-32.83, -58.73, -67.63),
    0.1: (None, -55.75, -66.41),
    0.2: (),
    0.3: (),
    0.5: (None, -43.94, -58.54),
}


class LagrangeDelay(nn.Module):
    """Reads the polynomial through seven samples, `samples` before the middle one."""

    def __init__(self, samples: float) -> None:
        super().__init__()
        times = np.arange(-_REACH, _REACH + 1)
        taps = np.linalg.solve(np.vander(times).T, np.vander([-samples], len(times))[0])
        self.taps = nn.Parameter(torch.tensor(taps).float(), requires_grad=False)

    def forward(self, x: Tensor) -> Tensor:
        return window(x, _REACH, _REACH) @ self.taps


def mistimed(
    model: Model, capture: Capture, delay: float, recipe: Recipe, steps: int
) -> work.Figures:
    """Train through the late twin, then score through the true one."""
    assert model.twin
    late = replace(model.twin, module=nn.Sequential(model.twin.module, LagrangeDelay(delay)))
    # Its seed is the model's, reversed, so that it does not draw the same frames again.
    trainer = Trainer(capture, recipe, 2**32 - 1 - model.recipe["seed"])
    trainer.train(model.name, model.module, Budget(steps=steps), [late])
    x = capture.test.input
    predistorted = apply(model.module, x)
    output, wanted = apply(model.twin.module, predistorted), capture.gain * x
    lead = minimize_scalar(
        lambda lead: nmse_db(output, apply(LagrangeDelay(-lead), wanted)), bounds=(-1, 1)
    ).x
    realigned = score(output, apply(LagrangeDelay(-lead), wanted), capture.spec)
    return work.through_twins(model, capture, predistorted, x) | {
        "delay_samples": delay,
        "learnt_samples": float(lead),
        "realigned_nmse_db": realigned.nmse_db,
    }


def run(bench: Bench) -> Table:
    models, steps = bench.predistorters(PROPOSED), max(1, round(_STEPS_SHARE * bench.steps))

    def trial(delay: float) -> Trial:
        label = f"{delay:+.2f} samples"
        jobs = [bench.job(label, mistimed, model, delay, _RECIPE, steps) for model in models]
        paper = {key: value for key, value in zip(_SCORES, _PAPER[delay], strict=False) if value}
        return Trial(label, jobs, paper)

    rows = bench.measure(map(trial, _PAPER))
    compare(rows, rows[list(_PAPER).index(0)], "aclr_dbc")
    return Table(
        "Fractional timing mismatch (section 4.7)",
        f"{bench.method(hardware=False)} Each model trains {steps:,} steps more with the delay, "
        "and is scored without it. The change is in ACLR.",
        {"learnt_samples": ("Lead learnt, samples", "+.4f")} | _SCORES | CHANGE | UNSEEN,
        rows,
        [
            against("delay_samples", "nmse_db", "realigned_nmse_db"),
            against("delay_samples", "aclr_dbc", "unseen_aclr_dbc"),
        ],
    )
