"""A study's result: rows of figures, each beside the paper's, and the files that hold them."""

import csv
import io
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any

import numpy as np
from matplotlib.axes import Axes
from scipy.stats import ttest_ind

# The heading and the format of each figure that several studies show.
Columns = dict[str, tuple[str, str]]
PARAMETERS: Columns = {"parameters": ("Parameters", ",.0f")}
SCORES: Columns = {
    "nmse_db": ("NMSE, dB", ".2f"),
    "evm_percent": ("EVM, %", ".3f"),
    "aclr_dbc": ("ACLR, dBc", ".2f"),
}
CHANGE: Columns = {"change_db": ("Change, dB", "+.2f"), "margin_db": ("95% margin", ".2f")}
UNSEEN: Columns = {"unseen_aclr_dbc": ("Unseen ACLR, dBc", ".2f")}
HARDWARE: Columns = {
    "lanes": ("Lanes", ".0f"),
    "latency_us": ("Latency, us", ".1f"),
    "lut": ("LUT", ",.0f"),
    "dsp": ("DSP", ",.0f"),
    "bram36": ("BRAM36", ",.0f"),
    "share_percent": ("Share, %", ".0f"),
}


@dataclass
class Row:
    """`runs` holds each figure once for every seed that gave it."""

    label: str
    paper: dict[str, float] = field(default_factory=dict)
    runs: dict[str, list[Any]] = field(default_factory=dict)

    def add(self, figures: Mapping[str, Any]) -> "Row":
        for key, value in figures.items():
            self.runs.setdefault(key, []).append(value)
        return self

    def mean(self, key: str) -> float:
        return float(np.mean(self.runs.get(key, np.nan)))

    def deviation(self, key: str) -> float:
        """The sample standard deviation, which is NaN for fewer than two runs."""
        values = self.runs.get(key, [])
        return float(np.std(values, ddof=1)) if len(values) > 1 else np.nan

    def cell(self, key: str, form: str) -> str:
        text = format(self.mean(key), form) if key in self.runs else "-"
        if self.deviation(key) > 0:
            text += f" ± {self.deviation(key):{form.lstrip('+')}}"
        return f"{text} ({self.paper[key]:{form}})" if key in self.paper else text


def compare(rows: Sequence[Row], reference: Row, key: str) -> None:
    """Add each row's change in `key` from `reference`, and the margin that seeds leave on it.

    The margin is half of Welch's 95% interval. A smaller change is not evidence of any.
    """
    for row in rows:
        if row is reference:
            continue
        if key in row.paper and key in reference.paper:
            row.paper["change_db"] = round(row.paper[key] - reference.paper[key], 2)
        if key in row.runs and key in reference.runs:
            row.add({"change_db": row.mean(key) - reference.mean(key)})
        if row.deviation(key) > 0 and reference.deviation(key) > 0:
            test = ttest_ind(row.runs[key], reference.runs[key], equal_var=False)
            row.add({"margin_db": float(np.ptp(test.confidence_interval())) / 2})


@dataclass
class Table:
    """Each of `panels` draws one part of the figure."""

    title: str
    method: str
    columns: Columns
    rows: list[Row]
    panels: Sequence[Callable[["Table", Axes], None]]

    def __post_init__(self) -> None:
        known = {key for row in self.rows for key in (*row.runs, *row.paper)}
        self.columns = {key: column for key, column in self.columns.items() if key in known}

    @property
    def failed(self) -> bool:
        return any("failure" in row.runs for row in self.rows)

    @property
    def remarks(self) -> list[str]:
        said = (
            f"{row.label}{link}{text}"
            for row in self.rows
            for key, link in (("remark", " "), ("failure", " lacks a job that failed. "))
            for text in row.runs.get(key, ())
        )
        return list(dict.fromkeys(said))

    def markdown(self) -> str:
        """Pad the cells, so that a terminal shows the same table."""
        lines = [["", *(heading for heading, _ in self.columns.values())]]
        for row in self.rows:
            lines.append([row.label, *(row.cell(k, form) for k, (_, form) in self.columns.items())])
        first, *widths = (max(map(len, column)) for column in zip(*lines, strict=True))
        lines.insert(1, ["-" * first, *("-" * (width - 1) + ":" for width in widths)])
        grid = "\n".join(
            f"| {' | '.join([label.ljust(first), *map(str.rjust, cells, widths)])} |"
            for label, *cells in lines
        )
        key = "A cell is our mean ± one standard deviation (the paper's value)."
        return "\n\n".join([f"# {self.title}", self.method, grid, key, *self.remarks]) + "\n"

    def figures(self) -> dict[str, Any]:
        """Return plain data: each row's means, the runs behind them and the paper's values."""
        rows = []
        for row in self.rows:
            runs = {key: each for key, each in row.runs.items() if isinstance(each[0], int | float)}
            means = {
                key: each[0] if len({*each}) == 1 else row.mean(key) for key, each in runs.items()
            }
            rows.append({"label": row.label, **means, "runs": runs, "paper": row.paper})
        return {"title": self.title, "method": self.method, "rows": rows, "remarks": self.remarks}

    def csv(self) -> str:
        text = io.StringIO()
        writer = csv.writer(text, lineterminator="\n")
        writer.writerow(["row", "figure", "mean", "deviation", "runs", "paper"])
        for row in self.rows:
            for key in self.columns:
                if key in row.runs or key in row.paper:
                    count, paper = len(row.runs.get(key, ())), row.paper.get(key, np.nan)
                    numbers = row.mean(key), row.deviation(key), count, paper
                    writer.writerow([row.label, key, *("" if np.isnan(n) else n for n in numbers)])
        return text.getvalue()
