"""Table 8: fewer bits after training. Each row but the first is a bit-exact design."""

import torch

from dpdforge.jobs import Job
from dpdforge.model.model import Model
from dpdforge.studies import work
from dpdforge.studies.bench import Bench, Trial
from dpdforge.studies.charts import by_row
from dpdforge.studies.networks import PROPOSED
from dpdforge.studies.table import HARDWARE, SCORES, UNSEEN, Table

_PAPER = {  # By the bits of a weight and of an activation.
    (16, 16): (-57.93, 0.0745, -65.89),
    (12, 12): (),
    (8, 16): (-37.24, 0.4252, -55.20),
    (8, 8): (-30.06, 1.1462, -39.48),
}


@torch.no_grad()
def rounded(model: Model, bits: int) -> Model:
    """Round each tensor to signed words whose largest is its peak, as the paper does."""
    for weight in model.module.parameters():
        if step := weight.abs().max() / (2 ** (bits - 1) - 1):
            weight.copy_((weight / step).round() * step)
    return model


def run(bench: Bench) -> Table:
    (model,) = bench.predistorters(PROPOSED, seeds=1)
    trials = [Trial("Float", [bench.job(PROPOSED.label, work.scored, model)], PROPOSED.paper)]
    for (weight_bits, bits), reported in _PAPER.items():
        label = f"W{weight_bits}A{bits}"
        coarse = Job(f"Round {label}", rounded, model, weight_bits)
        design = bench.job(label, work.built, coarse, bits - 1)
        trials.append(Trial(label, [design], dict(zip(SCORES, reported, strict=False))))
    trials.append(Trial("The compiler's choice", [bench.job("a design", work.built, model)], {}))
    rows = bench.measure(trials)
    for row in rows:
        row.runs = {key.removeprefix("fixed_"): runs for key, runs in row.runs.items()}
    return Table(
        "Post-training quantisation (table 8)",
        f"{bench.method(seeds=1, hardware=True)} An activation of A bits has A - 1 fraction bits "
        "in every node, and as many whole bits as it needs. The ports keep 16 bits.",
        SCORES | UNSEEN | HARDWARE,
        rows,
        [by_row("aclr_dbc", "unseen_aclr_dbc"), by_row("nmse_db")],
    )
