"""Table 5: the network without each of its parts, and with one more."""

from dpdforge.studies.bench import Bench
from dpdforge.studies.charts import by_row
from dpdforge.studies.networks import PROPOSED, VARIANTS
from dpdforge.studies.table import CHANGE, HARDWARE, PARAMETERS, SCORES, UNSEEN, Table, compare


def run(bench: Bench) -> Table:
    rows = bench.measure(map(bench.trial, (PROPOSED, *VARIANTS)))
    compare(rows, rows[0], "aclr_dbc")
    return Table(
        "Ablations A to E (table 5)",
        f"{bench.method()} The change is in ACLR.",
        PARAMETERS | SCORES | CHANGE | UNSEEN | HARDWARE,
        rows,
        [by_row("aclr_dbc", "unseen_aclr_dbc"), by_row("nmse_db")],
    )
