import json
from types import SimpleNamespace

import pytest

from dpdforge.jobs import Failure
from dpdforge.studies.bench import Bench, Trial
from dpdforge.studies.charts import against, by_row, picture
from dpdforge.studies.table import CHANGE, HARDWARE, SCORES, Row, Table, compare


def row(label, *aclr, **paper):
    return Row(label, paper, {"aclr_dbc": list(aclr)})


def test_a_change_comes_with_the_margin_that_the_seeds_leave():
    rows = [row("full", -61, -60, -59, aclr_dbc=-65), row("cut", -59, -58, -57, aclr_dbc=-62)]
    rows.append(row("once", -50))
    compare(rows, rows[0], "aclr_dbc")
    # Student's t for four degrees of freedom, times the standard error of the difference.
    assert rows[1].mean("margin_db") == pytest.approx(2.776 * (2 / 3) ** 0.5, abs=1e-3)
    assert Table("Title", "How.", SCORES | CHANGE, rows, []).markdown().splitlines()[4:9] == [
        "|      |              ACLR, dBc |    Change, dB | 95% margin |",
        "| ---- | ---------------------: | ------------: | ---------: |",
        "| full | -60.00 ± 1.00 (-65.00) |             - |          - |",
        "| cut  | -58.00 ± 1.00 (-62.00) | +2.00 (+3.00) |       2.27 |",
        "| once |                 -50.00 |        +10.00 |          - |",
    ]


def test_a_failed_job_leaves_a_gap_and_says_why():
    runner = SimpleNamespace(attempt=list)  # Each job stands for its own outcome.
    failure = Failure("Train b", "the loss became nan")
    trials = [
        Trial("a", [{"aclr_dbc": -60}, {"remark": "has no design: too slow"}], {}),
        Trial("b", [failure, failure], {"aclr_dbc": -65}),
        Trial("c", [{"aclr_dbc": -50}], {}),
    ]
    rows = Bench(runner, None, (None, None), 1, 1, hardware=True, quick=False).measure(trials)
    compare(rows, rows[1], "aclr_dbc")
    panels = [by_row("aclr_dbc"), against("lut", "aclr_dbc", log=True)]
    table = Table("Title", "How.", SCORES | CHANGE | HARDWARE, rows, panels)
    assert table.failed and list(table.columns) == ["aclr_dbc"]
    assert [each.cell("aclr_dbc", ".0f") for each in rows] == ["-60", "- (-65)", "-50"]
    assert table.remarks == [
        "a has no design: too slow",
        "b lacks a job that failed. Train b: the loss became nan",
    ]
    assert json.loads(json.dumps(table.figures(), allow_nan=False))["rows"][2]["aclr_dbc"] == -50
    assert "b,aclr_dbc,,,0,-65\n" in table.csv() and picture(table).startswith(b"\x89PNG")
