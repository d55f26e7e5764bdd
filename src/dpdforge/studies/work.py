"""The jobs that studies share. They run on workers, and so are given all that they read."""

from collections.abc import Callable, Sequence
from dataclasses import asdict, replace
from typing import Any

from dpdforge.hls.budget import FAITHFUL
from dpdforge.hls.budget import Budget as ErrorBudget
from dpdforge.hls.compiler import compile_model
from dpdforge.hls.description import describe
from dpdforge.hls.golden import golden_signal
from dpdforge.hls.parts import capacity
from dpdforge.hls.request import Request
from dpdforge.model.capture import Capture
from dpdforge.model.errors import TargetError
from dpdforge.model.metrics import score
from dpdforge.model.model import Model, apply
from dpdforge.model.networks import Architecture
from dpdforge.model.setting import Setting
from dpdforge.model.signals import Signal
from dpdforge.model.training.recipe import Budget
from dpdforge.model.training.trainer import Trainer

Figures = dict[str, Any]


def trained(
    capture: Capture, network: Architecture, steps: int, seed: int, twins: Sequence[Model] = ()
) -> Model:
    """Fit a twin or, given two twins, a predistorter that sees only the first."""
    model = Trainer(capture, seed=seed).fit(network.name, network, Budget(steps=steps), twins[:1])
    return replace(model, unseen_twin=twins[1]) if twins else model


def through_twins(
    model: Model,
    capture: Capture,
    predistorted: Signal,
    original: Signal,
    observe: Callable[[Signal], Signal] = lambda output: output,
) -> Figures:
    """Score a predistorter's output through its twin, and under `unseen_` through the other."""
    figures: Figures = {}
    for prefix, twin in (("", model.twin), ("unseen_", model.unseen_twin)):
        if twin:
            output = observe(apply(twin.module, predistorted))
            figures |= _prefixed(
                prefix, asdict(score(output, capture.gain * original, capture.spec))
            )
    return figures


def scored(model: Model, capture: Capture) -> Figures:
    """Score the float model on the test split."""
    x = capture.test.input
    return {"parameters": model.parameters} | through_twins(
        model, capture, apply(model.module, x), x
    )


def built(model: Model, capture: Capture, frac_bits: int | None = None) -> Figures:
    """Compile for the capture's rate. The scores of the bit-exact design are under `fixed_`."""
    request = Request(
        capture.spec.sample_rate_hz,
        # A twin fits its amplifier to about -40 dB, so the default of -70 dB would be waste.
        budget=ErrorBudget() if model.twin else ErrorBudget(**FAITHFUL),
        frac_bits={"all": frac_bits} if frac_bits else {},
    )
    try:
        compiled = compile_model(model, Setting.around(model, capture), request)
    except TargetError as error:  # A finding, and one that would be found again.
        # Its remedy is an option of `dpdforge hls`, which a study does not have.
        return {"remark": f"has no design: {str(error).partition(': give')[0]}"}
    design, estimate, x = compiled.design, describe(compiled)["estimate"], capture.test.input
    output = golden_signal(design, x)
    return {
        "lanes": design.plan.lanes,
        "latency_us": estimate["latency_us"],
        **estimate["total"],
        "share_percent": 100 * max(compiled.resources.shares(capacity(design.part))),
        **_prefixed("fixed_", through_twins(model, capture, output, x)),
    }


def _prefixed(prefix: str, figures: Figures) -> Figures:
    return {prefix + key: value for key, value in figures.items()}
