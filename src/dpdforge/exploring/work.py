"""The search's jobs, as a worker runs them."""

from collections.abc import Sequence
from dataclasses import dataclass, replace

from dpdforge.exploring.space import Network
from dpdforge.hls.compiler import Compiled, compile_model
from dpdforge.hls.description import describe
from dpdforge.hls.golden import golden_signal
from dpdforge.hls.parts import Resources, capacity
from dpdforge.hls.request import Request
from dpdforge.model.capture import Capture, Split
from dpdforge.model.errors import TargetError
from dpdforge.model.metrics import Scores
from dpdforge.model.model import Model
from dpdforge.model.setting import Setting
from dpdforge.model.training.ensemble import fit_ensemble
from dpdforge.model.training.recipe import Budget
from dpdforge.model.training.trainer import Trainer


@dataclass(frozen=True)
class Point:
    """A design's estimated cost, and the scores of its bit-exact output."""

    share: float  # of the part's scarcest resource
    resources: Resources
    lanes: int
    latency_us: float
    validation: Scores  # through the training twin that gives the worst ACLR
    test: Scores  # likewise
    unseen: Scores | None  # on the test split


def fit_twins(capture: Capture, count: int, steps_each: int, seed: int) -> list[Model]:
    return fit_ensemble(Trainer(capture, seed=seed), count, Budget(steps=count * steps_each))


def train(
    network: Network, capture: Capture, twins: Sequence[Model], steps: int, seed: int
) -> Model:
    assert network.architecture
    model = Trainer(capture, seed=seed).fit(
        network.name, network.architecture, Budget(steps=steps), twins, network.sparsity
    )
    return replace(model, twin=None)  # The client has it.


def build(
    model: Model,
    request: Request,
    capture: Capture,
    twins: Sequence[Model],
    unseen_twin: Model | None,
) -> tuple[Point, Compiled] | str:
    """Compile and score `model`, or return why it cannot be compiled, which is worth storing."""
    setting = Setting.around(replace(model, twin=twins[0]), capture)
    try:
        compiled = compile_model(model, setting, request)
    except TargetError as error:
        return str(error)
    design = compiled.design

    def scores(split: Split, through: Sequence[Model]) -> list[Scores]:
        output = golden_signal(design, split.input)
        return [setting.score(twin, output, split.input) for twin in through]

    def worst(among: list[Scores]) -> Scores:
        return max(among, key=lambda each: each.aclr_dbc)

    tests = scores(capture.test, [*twins, unseen_twin] if unseen_twin else twins)
    estimate = describe(compiled)["estimate"]
    point = Point(
        max(compiled.resources.shares(capacity(design.part))),
        Resources(**estimate["total"]),
        design.plan.lanes,
        estimate["latency_us"],
        worst(scores(capture.validation, twins)),
        worst(tests[: len(twins)]),
        tests[-1] if unseen_twin else None,
    )
    return point, compiled
