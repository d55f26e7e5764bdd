"""What a search found, as plain data and as a table."""

from dataclasses import asdict
from typing import Any

from dpdforge.exploring.bench import Bench
from dpdforge.exploring.search import Outcomes, front
from dpdforge.exploring.space import Candidate
from dpdforge.exploring.work import Point
from dpdforge.jobs import Failure
from dpdforge.model.checkpoint import SUFFIX

FORMAT = 1


def cheapest(outcomes: Outcomes, aclr_dbc: float) -> Candidate | None:
    """Return the cheapest design that fits the part and meets `aclr_dbc` in validation."""
    for candidate, point in front(outcomes).items():
        if point.validation.aclr_dbc <= aclr_dbc and point.share <= 1:
            return candidate
    return None


def findings(bench: Bench, outcomes: Outcomes, aclr_dbc: float | None) -> dict[str, Any]:
    """Return the contents of `explore.json`."""
    points = {
        candidate: _described(bench, candidate, point)
        for candidate, point in outcomes.items()
        if isinstance(point, Point)
    }
    best = {
        each: points[each] | {"checkpoint": f"front/{number:02}_{each.network.name}{SUFFIX}"}
        for number, each in enumerate(front(outcomes), 1)
    }
    chosen = None if aclr_dbc is None else cheapest(outcomes, aclr_dbc)
    return {
        "format": FORMAT,
        "data": bench.capture.name,
        "sample_rate_hz": bench.request.sample_rate_hz,
        "clock_hz": bench.request.clock_hz,
        "part": bench.request.part,
        "twins": [twin.name for twin in bench.twins],
        "unseen_twin": bench.unseen_twin and bench.unseen_twin.name,
        "steps": bench.steps,
        "seed": bench.seed,
        "wanted_aclr_dbc": aclr_dbc,
        "chosen": chosen and best[chosen],
        "front": list(best.values()),
        "points": list(points.values()),
        "refused": {each.name: why for each, why in outcomes.items() if isinstance(why, str)},
        "failed": {why.name: why.reason for why in outcomes.values() if isinstance(why, Failure)},
    }


def _described(bench: Bench, candidate: Candidate, point: Point) -> dict[str, Any]:
    network = candidate.network
    architecture = network.architecture or bench.starts[network].architecture
    assert architecture
    return {
        "network": network.name,
        "architecture": architecture.name,
        "options": dict(architecture.options),
        "trained_here": network not in bench.starts,
        "sparsity": network.sparsity and asdict(network.sparsity),
        "budget": candidate.budget.limits,
        **asdict(point),
        "resources": point.resources._asdict(),
    }


def front_table(figures: dict[str, Any]) -> str:
    """Lay the front out in columns."""
    import pandas as pd  # It takes a second to load.

    rows = [
        {
            "Network": point["network"],
            "Loss, dB": f"{point['budget']['aclr_loss_db']:g}",
            "Share": f"{point['share']:.2%}",
            **{name.upper(): f"{point['resources'][name]:,g}" for name in ("lut", "dsp", "bram36")},
            "Latency, us": f"{point['latency_us']:.2f}",
            **{
                scores.capitalize(): f"{point[scores]['aclr_dbc']:.2f}"
                for scores in ("validation", "test", "unseen")
                if point[scores]
            },
        }
        for point in figures["front"]
    ]
    return str(pd.DataFrame(rows, range(1, len(rows) + 1)).to_string())
