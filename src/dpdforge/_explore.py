"""`dpdforge explore`: from a capture to the front of linearity against hardware."""

import json
import math
from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any

from dpdforge._result import Result, table
from dpdforge.exploring import plot, work
from dpdforge.exploring.bench import Bench
from dpdforge.exploring.findings import cheapest, findings, front_table
from dpdforge.exploring.search import Outcomes, front, search
from dpdforge.exploring.space import ARCHITECTURES, Network
from dpdforge.hls.folder_writing import write_folder
from dpdforge.hls.manifest import is_design, replacing
from dpdforge.hls.parts import DEFAULT_PART
from dpdforge.hls.request import Request
from dpdforge.jobs import Job, Runner, Scheduler
from dpdforge.jobs.keys import key_of
from dpdforge.model.capture import Capture
from dpdforge.model.checkpoint import save_checkpoint
from dpdforge.model.datasets import load_capture
from dpdforge.model.errors import InputError, TargetError
from dpdforge.model.loading import ModelSource, load_model
from dpdforge.model.model import Model, located
from dpdforge.model.networks import Architecture
from dpdforge.model.setting import Setting
from dpdforge.model.shipped import shipped_names
from dpdforge.model.training.ensemble import DEFAULT_COUNT
from dpdforge.model.training.scoring import at_scale_of

_RANGES = {
    "aclr_dbc": (-200, -1, "a level below zero, such as -60"),
    "trials": (0, 10_000, "0 to 10000"),
    "steps": (1, math.inf, "at least 1"),
    "seed": (0, 2**32 - 1, "a whole number from 0 to 2**32 - 1"),
    "batch": (1, 1000, "1 to 1000"),
    "fit_twins": (2, 64, "2 to 64, of which one is held out"),
}


def explore(
    *,
    data: str | Path | Capture,
    out: str | Path,
    aclr_dbc: float | None = None,
    clock_hz: float = 400e6,
    part: str = DEFAULT_PART,
    trials: int = 48,
    steps: int = 8000,
    seed: int = 0,
    batch: int = 8,
    architecture: str | Sequence[str] = ARCHITECTURES,
    start: ModelSource | Sequence[ModelSource] = (),
    twin: ModelSource | Sequence[ModelSource] = (),
    unseen_twin: ModelSource | None = None,
    fit_twins: int | None = None,
    workers: int | None = None,
    scheduler: Scheduler | None = None,
    **signal: Any,
) -> Result:
    """Search for the front, and write it to `out` with the cheapest design that meets `aclr_dbc`.

    The same call goes on from where an interrupted one stopped. docs/explore.md has the options,
    and `signal` is as for `inspect`.
    """
    _check(locals())
    folder, runner = _destination(out), Runner(workers, scheduler)
    names = [architecture] if isinstance(architecture, str) else architecture
    architectures = [Architecture(name).name for name in dict.fromkeys(names)]
    twins, given = _loaded(twin), _loaded(start)
    unseen = None if unseen_twin is None else load_model(unseen_twin)
    capture = load_capture(data, **signal)
    if not isinstance(data, Capture):
        capture = replace(capture, name=located(data))
    if known := [*twins, unseen] if unseen else twins:
        capture = at_scale_of(known, capture)
    if unseen and any(_same(each, unseen) for each in twins):
        raise InputError(f"{unseen.name} is a training twin: give another as --unseen-twin")
    request = Request(capture.spec.sample_rate_hz, clock_hz, part)
    starts = _starts(given, architectures, capture, unseen)

    with runner:
        if not twins:
            count = fit_twins or DEFAULT_COUNT
            fitting = Job(f"fit {count} twins", work.fit_twins, capture, count, steps, seed)
            held_out, *twins = runner.run([fitting])[0]
            unseen = unseen or held_out
        bench = Bench(runner, capture, twins, unseen, starts, request, steps, seed)
        outcomes = search(bench.measure, architectures, list(starts), trials, batch, seed)
        if not front(outcomes):
            reasons = "".join(f"\n  {each.name}: {why}" for each, why in outcomes.items())
            raise TargetError(f"no design was built: raise --trials or --steps{reasons}")
        figures = _write(folder, bench, outcomes, aclr_dbc)
    figures |= {"out": str(folder), "jobs_run": runner.ran}
    return Result(figures, _summary(figures), aclr_dbc is None or bool(figures["chosen"]))


def _check(arguments: dict[str, Any]) -> None:
    for name, (low, high, wanted) in _RANGES.items():
        if arguments[name] is not None and not low <= arguments[name] <= high:
            raise InputError(f"{name} is {arguments[name]}: give {wanted}")
    if not arguments["architecture"]:
        raise InputError(
            f"there is no architecture to search: name one, such as {ARCHITECTURES[0]}"
        )
    if arguments["fit_twins"] and arguments["twin"]:
        raise InputError("twins are fitted only when none is given: drop --fit-twins or --twin")


def _destination(out: str | Path) -> Path:
    folder = Path(out).expanduser()
    if folder.is_file() or is_design(folder):
        raise InputError(f"{folder} is a file or a design: give the search a folder of its own")
    return folder


def _loaded(sources: ModelSource | Sequence[ModelSource]) -> list[Model]:
    return [
        load_model(each) for each in ([sources] if isinstance(sources, ModelSource) else sources)
    ]


def _same(one: Model, other: Model) -> bool:
    return key_of(one.module) == key_of(other.module)


def _starts(
    given: Sequence[Model], architectures: Sequence[str], capture: Capture, unseen: Model | None
) -> dict[Network, Model]:
    """Return the predistorters that were given, and those that are shipped for this search."""

    def has_seen_it(model: Model) -> bool:
        return bool(unseen and model.twin and _same(model.twin, unseen))

    for model in given:
        if not model.architecture:
            raise InputError(f"{model.name} cannot be a start: give a checkpoint of `train dpd`")
        if has_seen_it(model):
            raise InputError(f"{model.name} was trained through the unseen twin: give another")
        if sum(other.name == model.name for other in given) > 1:
            raise InputError(f"two starts are called {model.name}: rename one")
    shipped = [
        model
        for model in map(load_model, shipped_names())
        if model.twin and model.data == capture.name and not has_seen_it(model)
        if model.architecture and model.architecture.name in architectures
    ]
    return {Network(model.name): model for model in [*shipped, *given]}


def _write(
    folder: Path, bench: Bench, outcomes: Outcomes, aclr_dbc: float | None
) -> dict[str, Any]:
    figures = findings(bench, outcomes, aclr_dbc)
    if aclr_dbc is not None and (chosen := cheapest(outcomes, aclr_dbc)):
        model = bench.model(chosen)
        setting = Setting.around(model, bench.capture)
        write_folder(folder / "design", bench.design(chosen), model, setting, bench.request.backend)
    with replacing(folder) as draft:
        for candidate, point in zip(front(outcomes), figures["front"], strict=True):
            save_checkpoint(bench.model(candidate), draft / point["checkpoint"])
        (draft / "pareto.png").write_bytes(plot.draw(figures))
        (draft / "explore.json").write_text(json.dumps(figures, indent=2) + "\n")
    return figures


def _summary(figures: dict[str, Any]) -> str:
    folder, chosen, wanted = Path(figures["out"]), figures["chosen"], figures["wanted_aclr_dbc"]
    unseen = f"; unseen, through {figures['unseen_twin']}" if figures["unseen_twin"] else ""
    rows = {
        "Built": f"{len(figures['points'])} designs, estimated for {figures['part']}",
        "ACLR": f"in dBc, bit-exact, simulated through {', '.join(figures['twins'])}{unseen}",
    }
    if refused := figures["refused"]:
        rows["Refused"] = f"{len(refused)} more, by the compiler: explore.json says why"
    if chosen:
        test_dbc = chosen["test"]["aclr_dbc"]
        rows["Chosen"] = (
            f"point {figures['front'].index(chosen) + 1}, the cheapest with {wanted:g} dBc on the "
            f"validation split ({test_dbc:.2f} on the test split), in {folder / 'design'}"
        )
    elif wanted is not None:
        rows["NOT MET"] = (
            f"no design that fits the part has {wanted:g} dBc, so none was written: "
            "raise --steps or --trials"
        )
    rows["Written"] = f"{folder / 'pareto.png'}, explore.json and front/"
    failures = [f"FAILED: {name}: {why}" for name, why in figures["failed"].items()]
    return "\n".join([front_table(figures), "", table(rows), *failures])
