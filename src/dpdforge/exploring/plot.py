"""The picture of a search."""

import io
import math
from typing import Any

from matplotlib import rc_context
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.ticker import LogLocator, NullFormatter

_GREY, _INK = "#9aa3ad", "#17202b"
_CROWDED_PIXELS = 12
_STYLE: Any = {"font.size": 9, "text.parse_math": False, "legend.frameon": False}


def draw(figures: dict[str, Any]) -> bytes:
    """Return a PNG of ACLR against share. The front's points are numbered as in its table."""
    front, chosen = figures["front"], figures["chosen"]

    def xy(points: list[dict[str, Any]], scores: str = "validation") -> list[list[float]]:
        return [[100 * p["share"] for p in points], [p[scores]["aclr_dbc"] for p in points]]

    with rc_context(_STYLE):
        figure = Figure((7.6, 4.4), layout="constrained")
        axes = figure.subplots()
        twins = figures["twins"]
        through = twins[0] if len(twins) == 1 else f"the worst of {len(twins)} twins"
        label = f"Front: validation split, through {through}"
        axes.step(*xy(front), where="post", color=_INK, linewidth=1, label=label)
        if unseen := figures["unseen_twin"]:
            label = f"The same designs: test split, through the unseen {unseen}"
            axes.plot(*xy(front, "unseen"), "x:", color=_GREY, markersize=5, label=label)
        for index, name in enumerate(sorted({p["architecture"] for p in figures["points"]})):
            for points, style in (
                (figures["points"], {"alpha": 0.3, "markersize": 4}),
                (front, {"label": name, "markersize": 5.5}),
            ):
                own = xy([p for p in points if p["architecture"] == name])
                axes.plot(*own, "o", color=f"C{index}", markeredgewidth=0, **style)
        if (wanted := figures["wanted_aclr_dbc"]) is not None:
            axes.axhline(wanted, color=_GREY, linestyle="--", linewidth=0.8, zorder=0)
        if chosen:
            label = f"Cheapest for {wanted:g} dBc"
            axes.plot(*xy([chosen]), "o", color=_INK, fillstyle="none", markersize=11, label=label)
        axes.set(
            xscale="log",
            xlabel=f"Share of the scarcest resource of {figures['part']} (%, estimated)",
            ylabel="ACLR of the bit-exact design (dBc, simulated)",
            title=f"{figures['data']} at {figures['sample_rate_hz'] / 1e6:g} MS/s"[-80:],
        )
        axes.xaxis.set_major_locator(LogLocator(subs=(1, 2, 5)))
        axes.xaxis.set_major_formatter("{x:g}")
        axes.xaxis.set_minor_formatter(NullFormatter())
        axes.grid(color="#e9ecf0")
        axes.spines[["top", "right"]].set_visible(False)
        axes.legend(loc="lower left", fontsize=8)
        _number(axes, list(zip(*xy(front), strict=True)))
        figure.savefig(content := io.BytesIO(), format="png", dpi=120, metadata={"Software": None})
    return content.getvalue()


def _number(axes: Axes, places: list[Any]) -> None:
    """Number the points on the side where the front leaves room, except those that would crowd."""
    axes.autoscale_view()
    last = (-math.inf, -math.inf)
    for number, place in enumerate(places, 1):
        if math.dist(pixel := axes.transData.transform(place), last) > _CROWDED_PIXELS:
            axes.annotate(
                str(number), place, (-4, -10), textcoords="offset points", fontsize=7, ha="right"
            )
            last = tuple(pixel)
