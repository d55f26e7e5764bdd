"""Results kept in the user's cache under a digest of everything that they depend on."""

import gzip
import json
from collections.abc import Callable
from pathlib import Path
from typing import Any

from filelock import FileLock

from dpdforge.model.cache import cache_root
from dpdforge.model.files import write_whole


def recall(kind: str, key: str) -> Any:
    """Return what is kept under `key`, or None."""
    try:
        return json.loads(gzip.decompress(_file(kind, key).read_bytes()))
    except (FileNotFoundError, EOFError):
        return None


def keep(kind: str, key: str, result: object) -> Any:
    """Keep `result` under `key`, and return it as `recall` will."""
    text, file = json.dumps(result), _file(kind, key)
    write_whole(file, gzip.compress(text.encode(), 1))
    return json.loads(text)


def remember(kind: str, key: str, compute: Callable[[], object]) -> Any:
    """Return `compute()`, as plain JSON values, computing it once for each `key`."""
    with FileLock(f"{_file(kind, key)}.lock"):
        kept = recall(kind, key)
        return keep(kind, key, compute()) if kept is None else kept


def _file(kind: str, key: str) -> Path:
    return cache_root() / kind / f"{key}.json.gz"
