"""Choosing which designs to try.

The search goes in rounds, and each depends only on the seed and on the rounds before it. So it
needs no state of its own: run again, it retraces its steps through the stored jobs and goes on.
"""

import logging
import math
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from itertools import islice, product

import optuna
from optuna.trial import Trial, TrialState

from dpdforge.exploring.space import (
    ACLR_LOSSES_DB,
    DENSITIES,
    SIZES,
    Candidate,
    Network,
    network_at,
)
from dpdforge.exploring.work import Point
from dpdforge.jobs import Failure

Outcome = Point | str | Failure  # A text is the compiler's reason for refusing.
Outcomes = Mapping[Candidate, Outcome]
Measure = Callable[[list[Candidate]], list[Outcome]]

_FIRST_LOSS_DB = 1.0  # 16-bit ports alone can cost a good network 0.5 dB.
_SURVEY_SIZES = (1, 4)  # Indices of those that each architecture is first tried at.
_STARTUP = 8  # results, before which TPE draws at random
_PATIENCE = 20  # repeats from Optuna, before a draw at random
_GIVE_UP = 2000  # repeats, after which nothing is left to try

logger = logging.getLogger(__name__)


def front(outcomes: Outcomes) -> dict[Candidate, Point]:
    """Return the designs that no other beats in both share and validation ACLR, cheapest first."""
    points = [(each, point) for each, point in outcomes.items() if isinstance(point, Point)]
    best, lowest_dbc = {}, math.inf
    for each, point in sorted(points, key=lambda pair: _objectives(pair[1])):
        if point.validation.aclr_dbc < lowest_dbc:
            best[each], lowest_dbc = point, point.validation.aclr_dbc
    return best


def search(
    measure: Measure,
    architectures: Sequence[str],
    starts: Sequence[Network],
    trials: int,
    batch: int,
    seed: int,
) -> Outcomes:
    """Measure `starts`, and then up to `trials` more designs, `batch` at a time."""
    first = [Candidate(network, _FIRST_LOSS_DB) for network in starts]
    outcomes = dict(zip(first, measure(first), strict=True))
    with _quietly():
        adviser = _Adviser(architectures, seed)
        while (left := len(first) + trials - len(outcomes)) > 0:
            # Another budget needs no training, so half a round goes to the front's own networks.
            chosen = list(islice(_other_budgets(outcomes), batch // 2))
            while len(chosen) < batch and (new := adviser.propose(outcomes, chosen)):
                chosen.append(new)
            if not (chosen := chosen[:left]):
                break
            outcomes.update(zip(chosen, measure(chosen), strict=True))
            adviser.learn(outcomes)
            logger.info("%d designs tried, %d on the front", len(outcomes), len(front(outcomes)))
    return outcomes


def _objectives(point: Point) -> tuple[float, float]:
    # Halving a small design counts for as much as halving a large one.
    return math.log(point.share), point.validation.aclr_dbc


def _other_budgets(outcomes: Outcomes) -> Iterator[Candidate]:
    """Yield the untried budgets of the front's networks, each time the one least like any tried."""
    tried = {
        each.network: [other.aclr_loss_db for other in outcomes if other.network == each.network]
        for each in front(outcomes)
    }
    while untried := [
        (min(abs(math.log(loss / other)) for other in losses), loss, network)
        for network, losses in tried.items()
        for loss in ACLR_LOSSES_DB
        if loss not in losses
    ]:
        _, loss, network = max(untried, key=lambda each: each[:2])
        tried[network].append(loss)
        yield Candidate(network, loss)


class _Adviser:
    """Optuna's multi-objective TPE, over the networks that the search trains."""

    def __init__(self, architectures: Sequence[str], seed: int) -> None:
        self._architectures = architectures
        self._guided = optuna.samplers.TPESampler(seed=seed, n_startup_trials=_STARTUP)
        self._random = optuna.samplers.RandomSampler(seed)
        self._study = optuna.create_study(directions=["minimize", "minimize"])
        # One unlucky draw, too small or pruned too hard, would turn TPE from an architecture.
        for size, name in product(_SURVEY_SIZES, architectures):
            loss = ACLR_LOSSES_DB.index(_FIRST_LOSS_DB)
            self._study.enqueue_trial(
                {"architecture": name, "size": size, "density": 0, "loss": loss}
            )
        self._asked: dict[Candidate, Trial] = {}
        self._indices: dict[Network, dict[str, object]] = {}
        self._told: set[Candidate] = set()

    def propose(self, outcomes: Outcomes, chosen: Sequence[Candidate]) -> Candidate | None:
        """Return a candidate that is new, or None if there is none."""
        for repeats in range(_GIVE_UP):
            self._study.sampler = self._guided if repeats < _PATIENCE else self._random
            trial = self._study.ask()
            candidate = self._draw(trial)
            if candidate not in outcomes and candidate not in chosen:
                self._asked[candidate], self._indices[candidate.network] = trial, trial.params
                return candidate
            self._study.tell(trial, state=TrialState.FAIL)  # which the sampler ignores
        return None

    def learn(self, outcomes: Outcomes) -> None:
        """Take in what is new, also about budgets that were not proposed here."""
        for candidate, outcome in outcomes.items():
            if candidate in self._told or candidate.network not in self._indices:
                continue
            self._told.add(candidate)
            if (trial := self._asked.get(candidate)) is None:
                loss = ACLR_LOSSES_DB.index(candidate.aclr_loss_db)
                self._study.enqueue_trial(self._indices[candidate.network] | {"loss": loss})
                self._draw(trial := self._study.ask())
            if isinstance(outcome, Point):
                self._study.tell(trial, _objectives(outcome))
            else:
                self._study.tell(trial, state=TrialState.PRUNED)

    def _draw(self, trial: Trial) -> Candidate:
        network = network_at(
            str(trial.suggest_categorical("architecture", self._architectures)),
            trial.suggest_int("size", 0, len(SIZES) - 1),
            trial.suggest_int("density", 0, len(DENSITIES) - 1),
        )
        loss = trial.suggest_int("loss", 0, len(ACLR_LOSSES_DB) - 1)
        return Candidate(network, ACLR_LOSSES_DB[loss])


@contextmanager
def _quietly() -> Iterator[None]:
    before = optuna.logging.get_verbosity()
    optuna.logging.set_verbosity(optuna.logging.WARNING)
    try:
        yield
    finally:
        optuna.logging.set_verbosity(before)
