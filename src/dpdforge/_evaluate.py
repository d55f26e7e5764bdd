"""`dpdforge eval`: scores a predistorter through its twins, or a twin against its capture."""

from dataclasses import asdict
from pathlib import Path
from typing import Any

from dpdforge._result import Result, table
from dpdforge._subject import Subject, open_subject
from dpdforge.adapting.twin_file import twin_beside
from dpdforge.model.errors import InputError
from dpdforge.model.loading import ModelSource
from dpdforge.model.metrics import nmse_db, score
from dpdforge.model.networks._drifted import Drifted
from dpdforge.model.setting import Setting, setting_of


def _as_twin(subject: Subject, setting: Setting) -> Result:
    """With no twin to go through, the model can only be one itself."""
    name = subject.name
    no_twin = InputError(f"{name} has no twin: give --twin or, if it is a twin itself, its --data")
    if not setting.capture:
        raise no_twin
    test = setting.capture.test
    output = subject.run(test.input)
    if nmse_db(output, test.output) > min(-10, nmse_db(output, test.input)):
        raise no_twin
    scores = score(output, test.output, setting.spec)
    signal = setting.signal_name("test")
    figures = {"model": name, "arithmetic": subject.arithmetic, "signal": signal, **asdict(scores)}
    return Result(figures, f"{name} against the measured output of {signal}: {scores}")


def evaluate(
    model: ModelSource,
    *,
    twin: ModelSource | None = None,
    data: str | Path | None = None,
    image: str | Path | None = None,
    **signal: Any,
) -> Result:
    """Score a model or a design folder on the test split. `signal` is as for `inspect`.

    A design with an adapted `image` is scored through the twin that was written beside that.
    """
    subject = open_subject(model, image)
    setting = setting_of(subject.float_model(), twin or twin_beside(image), data, **signal)
    if setting.twin is None:
        return _as_twin(subject, setting)
    x = setting.signal("test")
    predistorted, alone = subject.run(x), setting.score(setting.twin, x, x)
    rows = {"Model": f"{subject.name} ({subject.arithmetic}) on {setting.signal_name('test')}"}
    through = {}
    for role, each in setting.twins.items():
        scores = setting.score(each, predistorted, x)
        # The measurement is from before any drift.
        fit = None if isinstance(each.module, Drifted) else setting.fit_nmse_db(each)
        through[role] = {"name": each.name, "fit_nmse_db": fit, **asdict(scores)}
        fitted = "" if fit is None else f", which fits the measurement to {fit:.2f} dB"
        rows[role.replace("_", " ").capitalize()] = (
            f"{scores}, simulated through {each.name}{fitted}"
        )
    rows["No DPD"] = f"{alone}, through {setting.twin.name}"
    figures = {
        "model": subject.name,
        "arithmetic": subject.arithmetic,
        "signal": setting.signal_name("test"),
        **{key: through["twin"][key] for key in asdict(alone)},
        **through,
        "without_dpd": asdict(alone),
    }
    return Result(figures, table(rows))
