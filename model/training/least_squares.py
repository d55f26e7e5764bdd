"""Fitting a network that is linear in its weights, such as a memory polynomial."""

import copy
import time

import numpy as np
import torch
from torch import Tensor, nn
from torch.nn.utils import parameters_to_vector, vector_to_parameters

from dpdforge.model.training.descent import Progress
from dpdforge.model.training.objective import Objective
from dpdforge.model.training.recipe import Budget

_FRAMES = 384
_ROUNDS = 10
_WEAKEST = 1e-4  # Weaker directions fit noise, with huge weights that fixed point cannot hold.
_NUDGE = 1e-3


@torch.no_grad()
def solve(module: nn.Module, objective: Objective, budget: Budget, seed: int) -> Progress:
    """Minimise the objective by Gauss-Newton. For a twin, its first round is the exact answer."""
    started, run = time.monotonic(), Progress()
    x, wanted = objective.draw(_FRAMES, np.random.default_rng(seed))
    directions, signals = _orthonormal_basis(module, x, objective)
    turns = len(objective.plants)

    def residual(output: Tensor) -> Tensor:
        parts = enumerate(zip(output.chunk(turns), wanted.chunk(turns), strict=True))
        return torch.cat([objective.errors(*part, turn)[1].flatten() for turn, part in parts])

    while run.share < 1 and run.steps < _ROUNDS:
        output = module(x)
        error = residual(output)
        slopes = torch.stack([residual(output + _NUDGE * signal) - error for signal in signals])
        normal, downhill = (slopes @ slopes.T).double(), -(slopes @ error).double()
        change = _NUDGE * torch.linalg.pinv(normal, rtol=1e-6, hermitian=True) @ downhill
        # A twin is not linear, so the whole step may go too far.
        moved = torch.tensordot(change.float(), signals, 1)
        size = min((1, 1 / 2, 1 / 4, 0), key=lambda size: residual(output + size * moved).norm())
        weights = parameters_to_vector(module.parameters()) + size * change @ directions
        vector_to_parameters(weights.float(), module.parameters())

        run.steps, run.seconds = run.steps + 1, time.monotonic() - started
        run.share = budget.used(run.seconds, run.steps)
        before_db = run.lowest_db
        run.consider(module, objective.validate(module))
        if run.lowest_db > before_db - 0.01:
            break
    module.load_state_dict(run.best)
    return run


def _orthonormal_basis(module: nn.Module, x: Tensor, objective: Objective) -> tuple[Tensor, Tensor]:
    """Return changes of the weights whose outputs are orthogonal and of unit power, and those.

    A polynomial's own terms are too alike to tell apart in the float32 that twins run in.
    """
    probe, size = copy.deepcopy(module).double(), len(parameters_to_vector(module.parameters()))

    def output(weights: Tensor) -> Tensor:
        vector_to_parameters(weights.to(x.device, torch.float64), probe.parameters())
        result: Tensor = probe(x.double())
        return result

    # What fixed weights put out is no part of any direction.
    basis = torch.stack([output(unit) for unit in torch.eye(size)]) - output(torch.zeros(size))
    scored = objective.layout.middle(basis.flatten(0, 1)).reshape(len(basis), -1)
    powers, vectors = torch.linalg.eigh(scored @ scored.T / scored.shape[1])
    strong = powers > _WEAKEST**2 * powers[-1]
    directions = (vectors[:, strong] / powers[strong].sqrt()).T
    return directions, torch.tensordot(directions, basis, 1).float()
