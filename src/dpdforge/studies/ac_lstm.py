"""Table I and figure 6 of the AC-LSTM paper: how closely each network models an amplifier.

The paper gives counts of parameters but no sizes, so each network here is the nearest in count.
"""

from dataclasses import asdict

import numpy as np

from dpdforge.jobs import Job
from dpdforge.model.capture import Capture
from dpdforge.model.metrics import decibels, nmse_db, score, spectrum
from dpdforge.model.model import Model, apply
from dpdforge.model.networks import Architecture, Option
from dpdforge.model.signals import Signal
from dpdforge.model.training.objective import is_linear
from dpdforge.studies import work
from dpdforge.studies.bench import Bench, Trial
from dpdforge.studies.charts import traces
from dpdforge.studies.networks import Entry
from dpdforge.studies.table import CHANGE, HARDWARE, PARAMETERS, Columns, Row, Table, compare

DATA = "APA_200MHz"

_SPECTRUM_POINTS = 160
_COLUMNS: Columns = {
    "acpr_wide_dbc": ("ACPR, dB", ".2f"),
    "evm_demodulated_percent": ("EVM, %", ".2f"),
    "nmse_db": ("NMSE, dB", ".2f"),
}


def _entry(label: str, name: str, reported: tuple[float, ...], **options: Option) -> Entry:
    paper = dict(zip([*_COLUMNS, "parameters"], reported, strict=False))
    return Entry(label, Architecture(name, options), paper)


_AC = {"hidden": 13, "layers": 1, "film": 6}
MODELS = (
    _entry("MP", "mp", (-31.25, 6.12, -25.40, 45)),
    _entry("GMP", "gmp", (-31.10, 6.25, -26.15, 63), taps=7, lead=0),
    _entry("ARVTDNN", "arvtdnn", (-29.15, 6.75, -33.80, 480)),
    _entry("GRU", "gru", (-28.75, 6.90, -39.45, 1200), hidden=18),
    _entry("LSTM", "lstm", (-28.62, 6.95, -40.10, 1350), hidden=16),
    _entry("AC-LSTM", "ac_lstm", (-28.58, 6.98, -41.25, 1240), **_AC),
    _entry("AC-LSTM, forget gate", "ac_lstm", (), **_AC, modulate="forget"),
    _entry("AC-LSTM, unmodulated", "lstm", (), hidden=14, hidden_head=True),
)


def count(model: Model) -> int:
    """The paper counts a polynomial's complex coefficient as one."""
    return model.parameters // (2 if is_linear(model.module) else 1)


def likeness(model: Model | None, capture: Capture) -> work.Figures:
    """Score a twin, or with none the amplifier itself. ACPR and EVM are of its own distortion."""
    test = capture.test
    output = apply(model.module, test.input) if model else test.output
    peak = spectrum(test.output, capture.spec, _SPECTRUM_POINTS)[1].max()

    def curve(signal: Signal) -> np.ndarray:
        hz, power = spectrum(signal, capture.spec, _SPECTRUM_POINTS)
        return np.stack([hz / 1e6, decibels(power / peak)])

    distortion = asdict(score(output, capture.gain * test.input, capture.spec))
    figures = {key: distortion[key] for key in ("acpr_wide_dbc", "evm_demodulated_percent")}
    if model:
        figures |= {"parameters": count(model), "nmse_db": nmse_db(output, test.output)}
    return figures | {
        "spectrum": curve(output),
        "error": curve(output - test.output if model else output),
    }


def run(bench: Bench) -> Table:
    capture = bench.measured

    def trial(entry: Entry) -> Trial:
        label, network = entry.label, bench.sized(entry.network)
        twins = [
            Job(f"Train {label}, seed {seed}", work.trained, capture, network, bench.steps, seed)
            for seed in range(bench.seeds)
        ]
        scores = [Job(f"Measure {label}", likeness, twin, capture) for twin in twins]
        return Trial(label, scores + bench.design(label, twins[0], capture), entry.paper)

    amplifier = Row("Measured", dict(zip(_COLUMNS, (-28.54, 7.06), strict=False)))
    rows = [amplifier.add(likeness(None, capture)), *bench.measure(map(trial, MODELS))]
    compare(rows, next(row for row in rows if row.label == "LSTM"), "nmse_db")
    labels = {"xlabel": "MHz", "ylabel": "dB"}
    return Table(
        "Amplifier models (AC-LSTM paper, table I and figure 6)",
        f"{bench.method(twins=False)} The paper's capture is not public, so its values are of "
        "another amplifier. The change is in NMSE.",
        PARAMETERS | _COLUMNS | CHANGE | HARDWARE,
        rows,
        [
            traces("spectrum", title="Output", **labels),
            traces("error", title="Error, under the measured output", **labels),
        ],
    )
