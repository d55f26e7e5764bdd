"""`dpdforge study`: reruns the papers' experiments."""

import json
from functools import cache, partial
from importlib import import_module
from pathlib import Path
from typing import Any

from dpdforge._result import Result
from dpdforge.jobs import Runner
from dpdforge.model.capture import Capture
from dpdforge.model.datasets import load_capture
from dpdforge.model.errors import InputError
from dpdforge.model.files import write_whole
from dpdforge.model.loading import ModelSource, load_model
from dpdforge.studies import NAMES
from dpdforge.studies.bench import Bench
from dpdforge.studies.charts import picture
from dpdforge.studies.table import Table

_FORMAT = 1
_DATA = "DPA_160MHz"
_BUDGETS = {False: {"steps": 2000, "seeds": 3}, True: {"steps": 4, "seeds": 1}}  # By `quick`.
_MOST = {"steps": 10**7, "seeds": 100}


def study(
    name: str,
    out: str | Path,
    *,
    data: str | Path | Capture | None = None,
    twin: ModelSource | None = None,
    unseen_twin: ModelSource | None = None,
    steps: int | None = None,
    seeds: int | None = None,
    hardware: bool | None = None,
    quick: bool = False,
    workers: int | None = None,
    scheduler: str | None = None,
    **signal: Any,
) -> Result:
    """Run one study, or `all`, and write its table and figure into the folder `out`.

    Whatever an earlier run finished is not computed again. docs/studies.md has the options.
    """
    if name not in (*NAMES, "all"):
        raise InputError(f"no study is called {name!r}: choose from {', '.join(NAMES)} or all")
    given = {"steps": steps, "seeds": seeds}
    budget = _BUDGETS[quick] | {key: n for key, n in given.items() if n is not None}
    for key, n in budget.items():
        if not 1 <= n <= _MOST[key]:
            raise InputError(f"{key} is {n}: give 1 to {_MOST[key]:,}")
    folder = Path(out).expanduser()
    if folder.exists() and not folder.is_dir():
        raise InputError(f"{folder} is a file: give a folder for the study's files")
    seen, unseen = (
        None if source is None else load_model(source) for source in (twin, unseen_twin)
    )
    hardware = not quick if hardware is None else hardware

    tables, figures = [], {}
    with Runner(workers, scheduler) as runner:

        @cache
        def bench(source: str | Path | Capture) -> Bench:
            load = partial(load_capture, source, **signal)
            return Bench(runner, load, (seen, unseen), **budget, hardware=hardware, quick=quick)

        for each in NAMES if name == "all" else [name]:
            module = import_module(f"dpdforge.studies.{each}")
            tables.append(table := module.run(bench(data or getattr(module, "DATA", _DATA))))
            figures[each] = _write(folder, each, table, budget | {"quick": quick})
    jobs = {"ran": runner.ran, "recalled": runner.recalled}
    written = f"Written to {folder}. Jobs: {runner.ran} run, {runner.recalled} recalled."
    return Result(
        figures.get(name, {"studies": figures}) | {"jobs": jobs},
        "\n".join([*(table.markdown() for table in tables), written]),
        passed=not any(table.failed for table in tables),
    )


def _write(folder: Path, name: str, table: Table, settings: dict[str, Any]) -> dict[str, Any]:
    figures = {"format": _FORMAT, "study": name, **settings, **table.figures()}
    files = {
        f"{name}.png": picture(table),
        f"{name}.md": f"{table.markdown()}\n![{table.title}]({name}.png)\n".encode(),
        f"{name}.csv": table.csv().encode(),
        f"{name}.json": json.dumps(figures, indent=1).encode(),
    }
    for file, content in files.items():
        write_whole(folder / file, content)
    return figures | {"files": [str(folder / file) for file in files]}
