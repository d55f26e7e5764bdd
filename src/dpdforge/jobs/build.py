"""Which dpdforge this is. Two checkouts can share a version number and give different results."""

from importlib.metadata import version
from importlib.util import find_spec
from pathlib import Path

from dpdforge.jobs.keys import key_of

_RUN_BY_JOBS = ("model", "hls", "jobs", "exploring", "studies")


def _sources(package: str) -> dict[str, str]:
    spec = find_spec(f"dpdforge.{package}")
    assert spec and spec.origin
    folder = Path(spec.origin).parent
    files = sorted(folder.rglob("*.py"))
    return {file.relative_to(folder).as_posix(): file.read_text("utf-8") for file in files}


VERSION = f"{version('dpdforge')}+{key_of([_sources(each) for each in _RUN_BY_JOBS])[:12]}"
