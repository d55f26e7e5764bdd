"""Section 4.5: the same weights at lower input power."""

from dpdforge.model.capture import Capture
from dpdforge.model.model import Model, apply
from dpdforge.studies import work
from dpdforge.studies.bench import Bench, Trial
from dpdforge.studies.charts import against
from dpdforge.studies.networks import PROPOSED
from dpdforge.studies.table import HARDWARE, SCORES, UNSEEN, Columns, Table

_COLUMNS: Columns = {
    "amplitude": ("Mean output amplitude", ".4f"),
    "linear_amplitude": ("If it scaled linearly", ".4f"),
}
_PAPER = {0: (0.1907, 0.1907), -3: (0.1374, 0.1350), -6: (0.1005, 0.0956)}


def backed_off(model: Model, capture: Capture, level_db: float) -> work.Figures:
    scale, x = 10 ** (level_db / 20), capture.test.input
    output = apply(model.module, scale * x)
    return work.through_twins(model, capture, output, scale * x) | {
        "level_db": level_db,
        "amplitude": abs(output).mean(),
        "linear_amplitude": scale * abs(apply(model.module, x)).mean(),
    }


def run(bench: Bench) -> Table:
    models = bench.predistorters(PROPOSED)

    def trial(level_db: int) -> Trial:
        label = f"{level_db} dB"
        jobs = [bench.job(label, backed_off, model, level_db) for model in models]
        design = [] if level_db else bench.design(PROPOSED.label, models[0])
        return Trial(label, jobs + design, dict(zip(_COLUMNS, _PAPER[level_db], strict=True)))

    return Table(
        "Power back-off with fixed weights (section 4.5)",
        bench.method(),
        _COLUMNS | SCORES | UNSEEN | HARDWARE,
        bench.measure(map(trial, _PAPER)),
        [against("level_db", *_COLUMNS), against("level_db", "aclr_dbc", "unseen_aclr_dbc")],
    )
