"""Measuring candidates: the jobs that each one takes."""

from collections.abc import Mapping, Sequence
from dataclasses import asdict, dataclass, replace

from dpdforge.exploring import work
from dpdforge.exploring.search import Outcome
from dpdforge.exploring.space import Candidate, Network
from dpdforge.hls.compiler import Compiled
from dpdforge.hls.request import Request
from dpdforge.jobs import Job, Runner
from dpdforge.model.capture import Capture
from dpdforge.model.model import Model


@dataclass(frozen=True)
class Bench:
    """What every candidate of one search has in common."""

    runner: Runner
    capture: Capture
    twins: Sequence[Model]
    unseen_twin: Model | None
    starts: Mapping[Network, Model]
    request: Request
    steps: int
    seed: int

    def measure(self, candidates: list[Candidate]) -> list[Outcome]:
        """Return each one's figures, or why it has none."""
        results = self.runner.attempt(map(self._build, candidates))
        return [each[0] if isinstance(each, tuple) else each for each in results]

    def design(self, candidate: Candidate) -> Compiled:
        """Return the very design that was measured."""
        compiled: Compiled = self.runner.run([self._build(candidate)])[0][1]
        return compiled

    def model(self, candidate: Candidate) -> Model:
        """Return the trained network, with the twins and the budget that it was measured with."""
        source, capture = self._trained(candidate.network), self.capture
        model = self.runner.run([source])[0] if isinstance(source, Job) else source
        return replace(
            model,
            spec=capture.spec,
            gain=capture.gain,
            data=capture.name,
            twin=self.twins[0],
            unseen_twin=self.unseen_twin,
            recipe={**model.recipe, "budget": asdict(candidate.budget)},
        )

    def _trained(self, network: Network) -> Model | Job:
        if network in self.starts:
            return self.starts[network]
        setting = self.capture, self.twins, self.steps, self.seed
        return Job(f"train {network.name}", work.train, network, *setting)

    def _build(self, candidate: Candidate) -> Job:
        return Job(
            f"compile {candidate.name}",
            work.build,
            self._trained(candidate.network),
            replace(self.request, budget=candidate.budget),
            self.capture,
            self.twins,
            self.unseen_twin,
        )
