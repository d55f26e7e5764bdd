"""The panels of a study's figure. Our values are dots with their spread, the paper's are rings."""

import io
from collections.abc import Callable
from typing import Any

import numpy as np
from matplotlib.axes import Axes
from matplotlib.figure import Figure

from dpdforge.studies.table import Table

Panel = Callable[[Table, Axes], None]

# These name the rows, and so have no column.
_ROW_KEYS = {"level_db": "Input level, dB", "delay_samples": "Feedback delay, samples"}
_RING: dict[str, Any] = {"marker": "o", "markersize": 8, "fillstyle": "none", "linestyle": ""}


def _series(table: Table, key: str) -> tuple[list[float], ...]:
    cells = [(row.mean(key), row.deviation(key), row.paper.get(key, np.nan)) for row in table.rows]
    return tuple(map(list, zip(*cells, strict=True)))


def _heading(table: Table, key: str) -> str:
    return table.columns[key][0] if key in table.columns else _ROW_KEYS.get(key, key)


def by_row(*keys: str) -> Panel:
    """List the rows downwards, with a mark for each of `keys`."""

    def draw(table: Table, axes: Axes) -> None:
        places = range(len(table.rows))
        for number, key in enumerate(keys):
            means, deviations, paper = _series(table, key)
            colour, label = f"C{number}", _heading(table, key)
            axes.errorbar(means, places, xerr=deviations, fmt="o", color=colour, label=label)
            if not np.isnan(paper).all():
                axes.plot(paper, places, color=colour, label="The paper's", **_RING)
        axes.set_yticks(places, [row.label for row in table.rows])
        axes.set(xlabel=_heading(table, keys[0]), ylim=(len(places) - 0.5, -0.5))

    return draw


def against(x: str, *keys: str, log: bool = False) -> Panel:
    """Draw a curve of each of `keys` against `x`."""

    def draw(table: Table, axes: Axes) -> None:
        places = _series(table, x)[0]
        for number, key in enumerate(keys):
            means, deviations, paper = _series(table, key)
            colour, label = f"C{number}", _heading(table, key)
            axes.errorbar(places, means, deviations, fmt=".-", color=colour, label=label)
            if not np.isnan(paper).all():
                axes.plot(places, paper, color=colour, label="The paper's", **_RING)
        axes.set(xlabel=_heading(table, x), ylabel=_heading(table, keys[0]))
        if log and not np.isnan(places).all():
            axes.set_xscale("log")

    return draw


def traces(key: str, **settings: Any) -> Panel:
    """Draw each row's curve `key`, an array of `[(x, y), point]`, averaged over its runs."""

    def draw(table: Table, axes: Axes) -> None:
        for row in table.rows:
            if key in row.runs:
                axes.plot(*np.mean(row.runs[key], axis=0), linewidth=1, label=row.label)
        axes.set(**settings)

    return draw


def picture(table: Table) -> bytes:
    """Return the table's figure as a PNG."""
    count = len(table.panels)
    figure = Figure((2 + 4.5 * count, 4.8), layout="constrained")
    figure.suptitle(table.title)
    for number, panel in enumerate(table.panels, 1):
        panel(table, axes := figure.add_subplot(1, count, number))
        axes.grid(alpha=0.3)
        if axes.get_legend_handles_labels()[0]:
            axes.legend(fontsize="small")
    image = io.BytesIO()
    figure.savefig(image, format="png", dpi=100)
    return image.getvalue()
