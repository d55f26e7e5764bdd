"""Table 6: white noise added to the amplifier's output before it is scored."""

from collections.abc import Iterator
from dataclasses import asdict
from functools import partial

import numpy as np

from dpdforge.model.capture import Capture
from dpdforge.model.metrics import score
from dpdforge.model.model import Model, apply
from dpdforge.model.signals import Signal, from_columns
from dpdforge.studies import work
from dpdforge.studies.bench import Bench, Trial
from dpdforge.studies.charts import by_row
from dpdforge.studies.networks import LSTM, PROPOSED, TCN
from dpdforge.studies.table import HARDWARE, SCORES, UNSEEN, Row, Table

_SNRS_DB = (45, 35)
_KEYS = ("nmse_db", "aclr_dbc")
_PAPER = [  # With no noise, and then at each SNR.
    (LSTM, [(-51.00, -58.85), (-44.01, -50.53), (-34.88, -41.13)]),
    (TCN, [(-56.40, -62.93), (-44.67, -50.97), (-34.96, -41.18)]),
    (PROPOSED, [(-57.91, -65.92), (-44.77, -51.08), (-34.97, -41.19)]),
]


def with_noise(signal: Signal, snr_db: float) -> Signal:
    noise = from_columns(np.random.default_rng(0).normal(size=(len(signal), 2)))
    noise *= np.linalg.norm(signal) / np.linalg.norm(noise) * 10 ** (-snr_db / 20)
    return signal + noise


def observed(model: Model, capture: Capture, snr_db: float) -> work.Figures:
    x, observe = capture.test.input, partial(with_noise, snr_db=snr_db)
    return work.through_twins(model, capture, apply(model.module, x), x, observe)


def run(bench: Bench) -> Table:
    def trials() -> Iterator[Trial]:
        for entry, reported in _PAPER:
            clean, *noisy = (dict(zip(_KEYS, pair, strict=True)) for pair in reported)
            yield bench.trial(entry._replace(paper=clean), seeds=1)
            for snr_db, paper in zip(_SNRS_DB, noisy, strict=True):
                label = f"{entry.label}, SNR {snr_db} dB"
                (model,) = bench.predistorters(entry, seeds=1)
                yield Trial(label, [bench.job(label, observed, model, snr_db)], paper)

    rows, x = bench.measure(trials()), bench.capture.test.input
    for snr_db in _SNRS_DB:
        scores = score(with_noise(x, snr_db), x, bench.capture.spec)
        rows.append(Row(f"A perfect amplifier, SNR {snr_db} dB").add(asdict(scores)))
    return Table(
        "Feedback noise (table 6)",
        bench.method(seeds=1),
        SCORES | UNSEEN | HARDWARE,
        rows,
        [by_row("aclr_dbc", "unseen_aclr_dbc"), by_row("nmse_db")],
    )
