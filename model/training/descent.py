"""The training loop."""

import copy
import math
import sys
import time
from collections.abc import Callable
from dataclasses import asdict, dataclass, field
from typing import Any

import numpy as np
import torch
from torch import Tensor, nn
from tqdm import tqdm

from dpdforge.model.errors import TargetError
from dpdforge.model.training.journal import Journal
from dpdforge.model.training.objective import Objective
from dpdforge.model.training.recipe import Budget, Recipe
from dpdforge.model.training.soap import Soap
from dpdforge.model.training.sparsity import Sparsifier, Sparsity

_VALIDATIONS = 20
_START_WEIGHT = 0.02  # Left out of the loss altogether, a stream's first samples can be wild.
_TIE_DB = 0.25
_SPIKE = 5  # Times the usual size of a gradient.
_SAVE_SECONDS = 5.0
_BAR = "{desc} {percentage:3.0f}%|{bar:24}| {elapsed}<{remaining}{postfix}"

Watch = Callable[[nn.Module], None]
Penalty = Callable[[nn.Module], Tensor | float]  # Added to the logarithm of the error.


@dataclass
class Progress:
    """What a run has spent, and the best weights that the validation split has seen."""

    steps: int = 0
    seconds: float = 0.0
    share: float = 0.0
    losses: list[float] = field(default_factory=list)  # the latest through each twin
    validation_db: float = math.inf
    lowest_db: float = math.inf
    best: dict[str, Tensor] = field(default_factory=dict)
    gradient: float = 0.0  # its usual size

    def is_spike(self, module: nn.Module) -> bool:
        """An overdriven twin can be chaotic. One gradient through that stalls SOAP for good."""
        gradients = [weight.grad for weight in module.parameters() if weight.grad is not None]
        size = float(nn.utils.get_total_norm(gradients))
        self.gradient = self.gradient or size
        most = _SPIKE * self.gradient
        self.gradient += 0.05 * (min(most, size) - self.gradient)
        return not size <= most

    def consider(self, module: nn.Module, error_db: float) -> None:
        """A tie goes to the later weights: noisy early ones can match a drift in gain by luck."""
        self.lowest_db = min(self.lowest_db, error_db)
        if error_db <= self.lowest_db + _TIE_DB or not self.best:
            self.validation_db, self.best = error_db, copy.deepcopy(module.state_dict())


def descend(
    module: nn.Module,
    objective: Objective,
    recipe: Recipe,
    budget: Budget,
    seed: int,
    journal: Journal,
    stage: str,
    sparsity: Sparsity | None = None,
    watch: Watch | None = None,
    penalty: Penalty | None = None,
) -> Progress:
    """Train `module`, or go on from the journal's `stage`, and leave it with its best weights."""
    sparsifier = None if sparsity is None else Sparsifier(module, sparsity)
    optimiser = (
        torch.optim.AdamW(module.parameters())
        if recipe.paper
        else Soap(module, recipe.learning_rate)
    )
    parts: dict[str, Any] = {"module": module, "optimiser": optimiser}
    if sparsifier is not None:
        parts["sparsifier"] = sparsifier
    saved = journal.stages.get(stage, {})
    run = Progress(**saved.get("progress", {}))
    for name in parts.keys() & saved.keys():
        parts[name].load_state_dict(saved[name])

    def step() -> None:
        for group in optimiser.param_groups:
            group["lr"] = recipe.rate_at(run.steps, run.share)
        # Seeded by the step, so that a resumed run draws the frames that it would have drawn.
        x, wanted = objective.draw(recipe.frames, np.random.default_rng([seed, run.steps]))
        settling, error = objective.errors(objective.run(module, x), wanted, run.steps)
        loss = error.square().mean()
        if not loss.isfinite():
            raise TargetError(
                f"the loss of {stage} became {loss.item()} at step {run.steps}: "
                "check the twin, or lower --learning-rate"
            )
        module.zero_grad()
        # The logarithm keeps the gradient's size steady while the error falls by 40 dB. It is of
        # the sum over the twins: a sum of logarithms is lowest where one twin gets all its way.
        others = run.losses[1:] if len(run.losses) == len(objective.plants) else run.losses
        steady = (loss + sum(others, 1e-20)).log()
        start = _START_WEIGHT * (settling.square().sum() + 1e-20).log()
        extra = 0.0 if penalty is None else penalty(module)
        (loss if recipe.paper else steady + start + extra).backward()
        run.losses = [*others, loss.item()]
        if objective.has_twins and not recipe.paper and run.is_spike(module):
            return
        if sparsifier is not None:
            sparsifier.before_step(run.share)
        optimiser.step()

    started, saved_at = time.monotonic() - run.seconds, run.seconds
    pause = 0.5 if sys.stderr.isatty() else 20  # A log file keeps every redrawn bar.
    with tqdm(desc=stage, total=1, initial=run.share, bar_format=_BAR, mininterval=pause) as bar:
        while run.share < 1:
            step()
            before = run.share
            run.steps, run.seconds = run.steps + 1, time.monotonic() - started
            run.share = max(before, budget.used(run.seconds, run.steps))
            if sparsifier is not None:
                sparsifier.after_step(run.share)
            if watch is not None:
                watch(module)
            if int(run.share * _VALIDATIONS) > int(before * _VALIDATIONS):
                error_db = objective.validate(module)
                bar.set_postfix_str(f"validation {error_db:.2f} dB", refresh=False)
                if sparsifier is None or sparsifier.is_finished(run.share):
                    run.consider(module, error_db)
            if run.share == 1 or run.seconds - saved_at >= _SAVE_SECONDS:
                states = {name: part.state_dict() for name, part in parts.items() if run.share < 1}
                journal.record(stage, states | {"progress": asdict(run)})
                saved_at = run.seconds
            bar.update(run.share - bar.n)
    module.load_state_dict(run.best)
    return run
