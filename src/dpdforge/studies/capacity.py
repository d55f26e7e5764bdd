"""Section 4.3: what more hidden units buy."""

from dpdforge.model.networks import Architecture
from dpdforge.studies.bench import Bench
from dpdforge.studies.charts import against
from dpdforge.studies.networks import PROPOSED, Entry
from dpdforge.studies.table import HARDWARE, PARAMETERS, SCORES, UNSEEN, Table

_PAPER = {8: {}, 16: {}, 32: PROPOSED.paper, 64: {"parameters": 20_121, "aclr_dbc": -66.89}}
SIZES = [
    Entry(f"{hidden} hidden units", Architecture("ea_ccf_attgru", {"hidden": hidden}), paper)
    for hidden, paper in _PAPER.items()
]


def run(bench: Bench) -> Table:
    costs = ["parameters", "share_percent"] if bench.hardware else ["parameters"]
    return Table(
        "Capacity of the EA-CCF-AttGRU (section 4.3)",
        bench.method(),
        PARAMETERS | SCORES | UNSEEN | HARDWARE,
        bench.measure(map(bench.trial, SIZES)),
        [against(cost, "aclr_dbc", "unseen_aclr_dbc", log=True) for cost in costs],
    )
