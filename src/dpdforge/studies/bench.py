"""The data, the twins and the training budget that the studies of one run have in common."""

from collections.abc import Callable, Iterable, Mapping
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any, NamedTuple

from dpdforge.jobs import Failure, Job, Runner
from dpdforge.jobs.keys import key_of
from dpdforge.model.capture import Capture
from dpdforge.model.errors import InputError
from dpdforge.model.loading import load_model
from dpdforge.model.model import Model
from dpdforge.model.networks import Architecture
from dpdforge.model.training.scoring import at_scale_of, twin_nmse_db
from dpdforge.studies import work
from dpdforge.studies.networks import Entry
from dpdforge.studies.table import Row

_SHIPPED_TWINS = {
    "DPA_160MHz": ("twin_gru23", "twin_gru40"),
    "APA_200MHz": ("twin_apa_gru32", "twin_apa_gru28"),
}
# The paper's twin, and one unlike it: twins of one design tend to make the same guesses.
_TWINS = Architecture("gru"), Architecture("gru", {"hidden": 40, "lookahead": 4})
_LEAST_TWIN_STEPS = 200
_QUICK_SIZE, _QUICK_SAMPLES = 2, 2048


class Trial(NamedTuple):
    """A row that is yet to be measured. Each job returns some of its figures, for one seed."""

    label: str
    jobs: list[Job]
    paper: Mapping[str, float]


@dataclass
class Bench:
    """Makes jobs. Equal jobs run once, so studies share models and designs without knowing it."""

    runner: Runner
    load: Callable[[], Capture]
    given_twins: tuple[Model | None, Model | None]
    steps: int
    seeds: int
    hardware: bool
    quick: bool

    @cached_property
    def measured(self) -> Capture:
        """The capture as it was loaded, or with `quick` the start of each split."""
        whole, cut = self.load(), slice(_QUICK_SAMPLES if self.quick else None)
        return replace(
            whole, train=whole.train[cut], validation=whole.validation[cut], test=whole.test[cut]
        )

    @cached_property
    def _known_twins(self) -> dict[int, Model]:
        """Those that are given or shipped, by their place in `twins`."""
        shipped = _SHIPPED_TWINS.get(self.measured.name, (None, None))
        sources = (given or name for given, name in zip(self.given_twins, shipped, strict=True))
        return {place: load_model(source) for place, source in enumerate(sources) if source}

    @cached_property
    def capture(self) -> Capture:
        """The capture at the scale of the twins."""
        known = list(self._known_twins.values())
        return at_scale_of(known, self.measured) if known else self.measured

    @cached_property
    def twins(self) -> list[Model]:
        """The one that predistorters are trained through, and one that they never see."""
        twins, steps = dict(self._known_twins), max(3 * self.steps, _LEAST_TWIN_STEPS)
        fits = {
            place: Job(f"Fit {network}", work.trained, self.capture, network, steps, place)
            for place, network in enumerate(map(self.sized, _TWINS))
            if place not in twins
        }
        for place, twin in zip(fits, self.runner.run(fits.values()), strict=True):
            twins[place] = replace(twin, name=f"{twin.architecture}, fitted in {steps:,} steps")
        if key_of(twins[0].module) == key_of(twins[1].module):
            raise InputError(f"{twins[0].name} is the unseen twin too: give another --unseen-twin")
        return [twins[0], twins[1]]

    def sized(self, network: Architecture) -> Architecture:
        if not self.quick:
            return network
        sizes = {key: n for key, n in network.options.items() if type(n) is int}
        small = {key: min(n, _QUICK_SIZE) for key, n in sizes.items()}
        return Architecture(network.name, {**network.options, **small})

    def predistorters(self, entry: Entry, seeds: int | None = None) -> list[Job]:
        """Return a training for each seed."""
        how = work.trained, self.capture, self.sized(entry.network), self.steps
        return [
            Job(f"Train {entry.label}, seed {seed}", *how, seed, self.twins)
            for seed in range(seeds or self.seeds)
        ]

    def job(self, label: str, function: Callable[..., work.Figures], model: Job, *more: Any) -> Job:
        """Return the job `function(model, capture, *more)`."""
        return Job(f"Measure {label}", function, model, self.capture, *more)

    def design(self, label: str, model: Job, capture: Capture | None = None) -> list[Job]:
        """Return the job that gives the hardware columns, if they are wanted."""
        job = Job(f"Compile {label}", work.built, model, capture or self.capture)
        return [job] if self.hardware else []

    def trial(self, entry: Entry, seeds: int | None = None) -> Trial:
        """Train and score from each seed, and compile the first."""
        models = self.predistorters(entry, seeds)
        scores = [self.job(entry.label, work.scored, model) for model in models]
        return Trial(entry.label, scores + self.design(entry.label, models[0]), entry.paper)

    def measure(self, trials: Iterable[Trial]) -> list[Row]:
        """Run every job of `trials` together. One that fails leaves a gap and a remark."""
        trials = list(trials)
        outcomes = iter(self.runner.attempt(job for trial in trials for job in trial.jobs))
        rows = [Row(trial.label, paper=dict(trial.paper)) for trial in trials]
        for row, trial in zip(rows, trials, strict=True):
            for _, outcome in zip(trial.jobs, outcomes, strict=False):
                row.add({"failure": str(outcome)} if isinstance(outcome, Failure) else outcome)
        return rows

    def method(
        self, twins: bool = True, seeds: int | None = None, hardware: bool | None = None
    ) -> str:
        """Say what the figures come from."""
        data = self.capture if twins else self.measured
        last = (seeds or self.seeds) - 1
        which = f"seeds 0 to {last}" if last else "seed 0"
        said = [f"Test split of {data.name}, after {self.steps:,} training steps from {which}."]
        if twins:
            seen, unseen = (
                f"{twin.name} (its own NMSE {twin_nmse_db(twin, data, data.test):.2f} dB)"
                for twin in self.twins
            )
            said.append(f"Trained and simulated through {seen}; the unseen twin is {unseen}.")
        if self.hardware if hardware is None else hardware:
            rate = f"{data.spec.sample_rate_hz / 1e6:g} MS/s"
            said.append(f"Hardware is the compiler's estimate for seed 0 at {rate} on a ZU48DR.")
        if self.quick:
            said.append(
                "QUICK MODE: tiny networks on a scrap of the data. No figure means anything."
            )
        return " ".join(said)
