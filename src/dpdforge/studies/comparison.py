"""Tables 3 and 4: every network at its default size, and at about 6,000 parameters."""

from dpdforge.studies.bench import Bench
from dpdforge.studies.charts import by_row
from dpdforge.studies.networks import DEFAULT_SIZE, EQUAL_SIZE, PROPOSED
from dpdforge.studies.table import CHANGE, HARDWARE, PARAMETERS, SCORES, UNSEEN, Table, compare

_SLOW = ("tcn", "apnrru")  # At 6,000 parameters, a step takes about ten times as long.


def run(bench: Bench) -> Table:
    small = [bench.trial(entry, seeds=1) for entry in DEFAULT_SIZE]
    large = [
        bench.trial(entry, seeds=1 if entry.network.name in _SLOW else None)
        for entry in (*EQUAL_SIZE, PROPOSED)
    ]
    rows = bench.measure(small + large)
    compare(rows, rows[-1], "aclr_dbc")
    return Table(
        "Networks at default and equal size (tables 3 and 4)",
        f"{bench.method()} A row with no spread has one seed. The change is in ACLR.",
        PARAMETERS | SCORES | CHANGE | UNSEEN | HARDWARE,
        rows,
        [by_row("aclr_dbc", "unseen_aclr_dbc"), by_row("nmse_db")],
    )
