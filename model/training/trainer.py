"""Training one network on one capture, from its architecture to a finished model."""

from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import asdict, dataclass, field

import numpy as np
import scipy.linalg  # noqa: F401  Numba calls its BLAS, which must be loaded to be limited.
import torch
from threadpoolctl import threadpool_limits
from torch import nn

from dpdforge.model.capture import Capture
from dpdforge.model.fused_gru import fused_grus
from dpdforge.model.model import Model
from dpdforge.model.networks import Architecture
from dpdforge.model.training.descent import Penalty, Progress, Watch, descend
from dpdforge.model.training.journal import Journal
from dpdforge.model.training.least_squares import solve
from dpdforge.model.training.objective import Likeness, Linearity, is_linear
from dpdforge.model.training.recipe import Budget, Recipe
from dpdforge.model.training.sparsity import Sparsity


@dataclass(frozen=True)
class Trainer:
    """What every network of one training has in common."""

    capture: Capture
    recipe: Recipe = field(default_factory=Recipe)
    seed: int = 0
    device: torch.device = field(default_factory=lambda: torch.device("cpu"))
    journal: Journal = field(default_factory=Journal)

    def fit(
        self,
        name: str,
        architecture: Architecture,
        budget: Budget,
        twins: Sequence[Model] = (),
        sparsity: Sparsity | None = None,
        start: Model | None = None,
        watch: Watch | None = None,
    ) -> Model:
        """Fit a predistorter through `twins`, or a twin of the amplifier if there are none.

        It begins with a copy of the weights of `start`, or else with random ones.
        """
        with torch.random.fork_rng(devices=[]):
            torch.manual_seed(self.seed)
            module = architecture.build()
        if start is not None:
            module.load_state_dict(start.module.state_dict())
        run = self.train(name, module, budget, twins, sparsity, watch)
        how = {"least_squares": True} if is_linear(module) else asdict(self.recipe)
        recipe = (
            how
            | (asdict(sparsity) if sparsity else {})
            | {
                "seed": self.seed,
                "device": self.device.type,
                "steps": run.steps,
                "seconds": round(run.seconds, 1),
                "validation_db": round(run.validation_db, 2),
            }
        )
        if twins:
            recipe["twins"] = [twin.name for twin in twins]
        else:
            recipe["units"] = self.capture.units.to_json()
        capture, twin = self.capture, next(iter(twins), None)
        known = capture.spec, capture.gain, capture.name
        return Model(module.cpu().eval(), name, architecture, *known, twin, recipe=recipe)

    def train(
        self,
        name: str,
        module: nn.Module,
        budget: Budget,
        twins: Sequence[Model] = (),
        sparsity: Sparsity | None = None,
        watch: Watch | None = None,
        penalty: Penalty | None = None,
    ) -> Progress:
        """Do the same to any module, in place. `watch` sees it after each step of the optimiser."""
        setting = module, self.capture, self.recipe, self.device
        with _lean_threads():
            objective = Linearity(*setting, twins) if twins else Likeness(*setting)
            with fused_grus(module.to(self.device), *objective.plants):
                if is_linear(module):
                    return solve(module, objective, budget, self.seed)
                stage = f"{'dpd' if twins else 'pa'} {name}"
                how = self.recipe, budget, self.seed, self.journal
                return descend(module, objective, *how, stage, sparsity, watch, penalty)


@contextmanager
def _lean_threads() -> Iterator[None]:
    """Set the numerical libraries up for thousands of small steps."""
    # Once glibc has freed a block this large, it stops returning each step's memory to the kernel.
    np.empty(30 << 20, np.uint8)
    threads = torch.get_num_threads()
    torch.set_num_threads(1)  # At these sizes a second thread only waits.
    torch.set_flush_denormal(True)
    try:
        # TF32 rounds at -66 dB, which is above the error being trained away.
        with threadpool_limits(1), torch.backends.cudnn.flags(enabled=True, allow_tf32=False):
            yield
    finally:
        torch.set_flush_denormal(False)
        torch.set_num_threads(threads)
