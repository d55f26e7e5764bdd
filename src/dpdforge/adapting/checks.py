"""The reasons not to load a bank. Each check returns one, or None."""

import math
from dataclasses import replace
from functools import cached_property

import numpy as np
import torch
from numpy.typing import NDArray
from torch import Tensor, nn

from dpdforge.hls.blocking import restart_errors
from dpdforge.hls.budget import Budget, Judge
from dpdforge.hls.coefficients import decode, trained
from dpdforge.hls.floats import GraphModule
from dpdforge.hls.folder import DesignFolder
from dpdforge.hls.golden import windows
from dpdforge.hls.graph import Graph
from dpdforge.hls.interpreter import Bank, Interpreter
from dpdforge.hls.stimuli import Stimuli
from dpdforge.model.metrics import Scores
from dpdforge.model.signals import from_columns

SCORED_SAMPLES = 1 << 17
_MOST_LOSS_DB, _LOSS_PER_GAIN = 0.5, 0.1
_OVERFLOW = 8  # Rounding errors grow with the weights, but not by this much.
_PEAK_WINDOWS = 128
_SETTLING = 48  # Samples after the warm-up, by which a constant's output is taken to be final.
_AIM, _PENALTY = 0.25, 0.1  # Above this share of the allowed error, its logarithm has this weight.


def scores_worse(new: Scores, running: Scores) -> str | None:
    """One figure may slip a little if the other gains much, as when only the phase had drifted."""
    changes = {"ACLR": new.aclr_dbc - running.aclr_dbc, "NMSE": new.nmse_db - running.nmse_db}
    worst = max(changes, key=changes.__getitem__)
    allowed = min(_MOST_LOSS_DB, max(0, -_LOSS_PER_GAIN * min(changes.values())))
    if changes[worst] <= allowed:
        return None
    return f"its {worst} is {changes[worst]:.2f} dB worse than the running image's"


class Limits:
    """What a design was built to hold, on the signals that the compiler used."""

    def __init__(self, folder: DesignFolder) -> None:
        self._folder, self._design = folder, folder.design
        self._plan = replace(self._design.plan, channels=1)
        self._trained = trained(self._design.netlist)
        x = folder.setting.signal("validation")[:SCORED_SAMPLES]
        self._judge = Judge(folder.setting, x, folder.run(x))
        self._judge.budget = Budget(**folder.description["budget"])
        self._stimuli = Stimuli(self._judge.signal, self._design.input_frac_bits)

    def _graph(self, bank: Bank) -> Graph:
        return decode(self._design.netlist, self._folder.graph, bank)

    @cached_property
    def _allowed_power(self) -> float:
        """A warm-up that was set by hand may never have met the budget."""
        built = restart_errors(self._graph(self._trained), self._plan, self._stimuli)
        return max(self._judge.allowed_power, *built.values())

    @cached_property
    def _constants(self) -> Tensor:
        plan = self._plan
        return self._stimuli.conditions(plan.lead + _SETTLING + plan.lookahead)["constant input"]

    def slow_to_settle(self, module: nn.Module) -> Tensor | float:
        """A penalty that keeps training clear of `forgets_slowly`.

        The signal seldom holds still, so it says little of how fast a state settles when it does.
        """
        plan = self._plan
        output = module(self._constants)[:, plan.lead :][:, :_SETTLING]
        power = (output - output[:, -1:])[:, : plan.block].square().sum(-1).mean()
        excess: Tensor = power / (_AIM * self._allowed_power)
        return _PENALTY * excess.log() if excess > 1 else 0.0

    def forgets_slowly(self, bank: Bank) -> str | None:
        if not self._folder.graph.looped:
            return None
        new = restart_errors(self._graph(bank), self._plan, self._stimuli)
        allowed = self._allowed_power
        worst = max(new, key=new.__getitem__)
        if new[worst] <= allowed:
            return None
        return (
            f"it forgets too slowly for a warm-up of {self._plan.warmup}: on {worst}, blocks add "
            f"{10 * math.log10(new[worst] / allowed):.1f} dB more error than the budget allows. "
            "Compile with a longer --warmup"
        )

    def _windows(self) -> NDArray[np.int16]:
        """Return the blocks that hold the signal's peaks, and some of bursts and constants."""
        plan, words = self._plan, self._folder.words
        frames = torch.cat([*self._stimuli.conditions(plan.steps).values()]).numpy()
        others = windows(plan, words(from_columns(frames).ravel()))
        blocks = windows(plan, words(self._judge.signal))
        peaks = np.hypot(blocks[..., 0], blocks[..., 1]).max(1).argsort()[-_PEAK_WINDOWS:]
        given = np.concatenate([blocks[peaks], others])
        inside: NDArray[np.int16] = given[(given[..., 2] == 0).all(1)]
        return inside

    def _peak_error(self, bank: Bank, given: NDArray[np.int16]) -> float:
        design, plan, netlist = self._design, self._plan, self._design.netlist
        exact = Interpreter(netlist, netlist.output, (bank, bank))(given)
        x = torch.from_numpy(given[..., :2] * np.float32(2.0**-design.input_frac_bits))
        floats = GraphModule(self._graph(bank))(x).numpy()[:, plan.lead :]
        error = exact[:, plan.lead + plan.lookahead :] * 2.0**-design.output_frac_bits
        return float(abs(error - floats[:, : plan.block]).max())

    def overflows(self, bank: Bank) -> str | None:
        """A value that saturates shows as a difference between the bit-exact model and floats."""
        given = self._windows()
        built, new = (self._peak_error(each, given) for each in (self._trained, bank))
        if new <= _OVERFLOW * built:
            return None
        return (
            f"values overflow inside the design: its output is up to {new:.2g} from the floats', "
            f"against {built:.2g} as it was trained. Compile a design for this amplifier"
        )
