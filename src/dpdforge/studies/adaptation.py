"""Table 7: one update for each block of samples, while the input's power steps down and up."""

from dataclasses import replace

import numpy as np
from torch import nn

from dpdforge.model.capture import Capture, Split
from dpdforge.model.metrics import aclr_dbc
from dpdforge.model.model import Model, apply
from dpdforge.model.training.recipe import Budget, Recipe
from dpdforge.model.training.trainer import Trainer
from dpdforge.studies import work
from dpdforge.studies.bench import Bench, Trial
from dpdforge.studies.charts import by_row, traces
from dpdforge.studies.networks import PROPOSED
from dpdforge.studies.table import UNSEEN, Columns, Table

_LEVELS_DB = (0, -3, -6, -3, 0)
_STAGE_SAMPLES = 524_288
_RECIPE = Recipe(learning_rate=3e-4, frame_samples=64, steady=True)
_STEADY_BLOCKS, _SETTLED_BLOCKS, _SETTLED_DB = 5, 3, 0.5
_STAGES: Columns = {
    "down_3_dbc": ("ACLR at -3 dB", ".2f"),
    "down_6_dbc": ("At -6 dB", ".2f"),
    "up_3_dbc": ("Back at -3 dB", ".2f"),
    "up_0_dbc": ("Back at 0 dB", ".2f"),
}
_COLUMNS: Columns = {
    "updates": ("Updates in a stage", ".0f"),
    "settling_samples": ("Samples to settle", ",.0f"),
    "jitter_db": ("Jitter, dB", ".3f"),
    **_STAGES,
}
_PAPER = {
    4096: (128, 13_312, 0.0142, -73.484, -75.838, -73.462, -65.423),
    8192: (64, 24_576, 0.0094, -73.466, -75.533, -73.469, -65.473),
    16_384: (32, 49_152, 0.0073, -73.365, -75.297, -73.482, -65.502),
    32_768: (16, 98_304, 0.0107, -73.462, -75.218, -73.427, -65.484),
    65_536: (8, 196_608, 0.0347, -72.919, -74.295, -72.657, -65.451),
}


def blocks_to_settle(aclr: np.ndarray) -> int:
    """Count up to the third block in a row that is near the steady level, or all of them."""
    near = abs(aclr - aclr[-_STEADY_BLOCKS:].mean()) <= _SETTLED_DB
    ends = range(_SETTLED_BLOCKS, len(near))
    return next((end for end in ends if near[end - _SETTLED_BLOCKS : end].all()), len(near))


def _at_level(capture: Capture, level_db: float) -> Capture:
    """Validation and test are cut to a symbol, as they are scored after every few updates."""
    scale, symbol = 10 ** (level_db / 20), slice(capture.spec.symbol_samples)
    splits = capture.train, capture.validation[symbol], capture.test[symbol]
    train, validation, test = (Split(scale * each.input, scale * each.output) for each in splits)
    return replace(capture, train=train, validation=validation, test=test)


def _stage(model: Model, trainer: Trainer, updates: int) -> list[float]:
    """Update `model` in place, and return its ACLR after each update."""
    twin, capture, seen = model.twin, trainer.capture, list[float]()
    assert twin

    def watch(module: nn.Module) -> None:
        seen.append(aclr_dbc(apply(twin.module, apply(module, capture.test.input)), capture.spec))

    if updates:
        trainer.train(model.name, model.module, Budget(steps=updates), [twin], watch=watch)
    else:
        watch(model.module)
    return seen


def tracked(model: Model, capture: Capture, recipe: Recipe, updates: int) -> work.Figures:
    stages = []
    for number, level_db in enumerate(_LEVELS_DB, 1):
        seed = number << 16 | model.recipe["seed"]
        trainer = Trainer(level := _at_level(capture, level_db), recipe, seed)
        stages.append(_stage(model, trainer, updates))
    aclr, x = np.array(stages), level.test.input
    steady = aclr[1:, -_STEADY_BLOCKS:]
    figures = dict(zip(_STAGES, steady.mean(axis=1), strict=True))
    figures |= work.through_twins(model, capture, apply(model.module, x), x) | {"updates": updates}
    if updates:
        block = recipe.frames * recipe.frame_samples
        figures |= {
            "settling_samples": block * np.mean([blocks_to_settle(each) for each in aclr[1:]]),
            "jitter_db": steady.std(axis=1).mean(),
            "course": np.stack([block * np.arange(1, aclr.size + 1), aclr.ravel()]),
        }
    return figures


def run(bench: Bench) -> Table:
    models = bench.predistorters(PROPOSED)

    def trial(label: str, recipe: Recipe, updates: int, reported: tuple[float, ...] = ()) -> Trial:
        jobs = [bench.job(label, tracked, model, recipe, updates) for model in models]
        return Trial(label, jobs, dict(zip(_COLUMNS, reported, strict=False)))

    trials = [trial("Fixed weights", _RECIPE, 0)]
    for block, reported in _PAPER.items():
        recipe = replace(_RECIPE, frames=1 if bench.quick else block // _RECIPE.frame_samples)
        updates = min(_STAGE_SAMPLES // block, bench.steps)
        trials.append(trial(f"Blocks of {block:,}", recipe, updates, reported))
    return Table(
        "Block-wise adaptation (table 7)",
        f"{bench.method(hardware=False)} A block is random frames of the training split, and "
        "each update is scored on the first test symbol.",
        _COLUMNS | UNSEEN,
        bench.measure(trials),
        [traces("course", xlabel="Samples", ylabel="ACLR, dBc"), by_row("settling_samples")],
    )
