"""The networks of the EA-CCF-AttGRU paper, with what it reports of them (tables 3 to 5)."""

from typing import NamedTuple

from dpdforge.model.networks import Architecture, Option


class Entry(NamedTuple):
    label: str
    network: Architecture
    paper: dict[str, float]


def _entry(label: str, name: str, reported: tuple[float, ...], **options: Option) -> Entry:
    keys = ("parameters", "nmse_db", "evm_percent", "aclr_dbc")
    return Entry(label, Architecture(name, options), dict(zip(keys, reported, strict=True)))


PROPOSED = _entry("EA-CCF-AttGRU", "ea_ccf_attgru", (6009, -57.84, 0.074, -65.91))
LSTM = _entry("LSTM, 37", "lstm", (6144, -51.00, 0.15, -58.85), hidden=37)
TCN = _entry("TCN, 207", "tcn", (6003, -56.40, 0.10, -62.93), hidden=207)

DEFAULT_SIZE = (
    # The paper gives a depth of 15, but 495 is the count of OpenDPD's GMP, whose depth is 11.
    _entry("GMP", "gmp", (495, -19.80, 8.01, -44.59), taps=11, lag=10, lead=0, real=True),
    _entry("RVTDCNN, 15", "rvtdcnn", (617, -36.73, 0.98, -50.41)),
    _entry("LSTM, 15", "lstm", (1172, -44.80, 0.28, -52.74)),
    _entry("TCN, 15", "tcn", (435, -48.55, 0.20, -54.95)),
    _entry("APNRRU, 15", "apnrru", (1393, -45.82, 0.30, -54.83)),
    _entry("DeltaGRU, 15", "deltagru", (1067, -48.72, 0.20, -57.77)),
    _entry("TRes-DeltaGRU, 15", "tres_deltagru", (999, -51.81, 0.15, -59.33)),
)
EQUAL_SIZE = (
    _entry("RVTDCNN, 156", "rvtdcnn", (6116, -38.26, 0.84, -50.87), hidden=156),
    LSTM,
    TCN,
    _entry("APNRRU, 81", "apnrru", (6013, -45.78, 0.26, -53.75), hidden=81),
    _entry("DeltaGRU, 41", "deltagru", (6111, -56.14, 0.09, -63.94), hidden=41),
    _entry("TRes-DeltaGRU, 42", "tres_deltagru", (6156, -56.97, 0.09, -64.51), hidden=42),
)
VARIANTS = (
    _entry("A: no envelope", "ea_ccf_attgru", (5977, -55.40, 0.090, -63.27), envelope=False),
    _entry("B: no fusion", "ea_ccf_attgru", (4777, -56.10, 0.073, -64.95), channels=0),
    _entry("C: no attention", "ea_ccf_attgru", (4953, -55.04, 0.091, -63.16), attention=False),
    _entry("D: no bypass", "ea_ccf_attgru", (6002, -54.99, 0.088, -63.14), bypass=False),
    _entry("E: dual track", "ea_ccf_attgru", (6217, -56.89, 0.076, -64.31), dual_track=True),
)
