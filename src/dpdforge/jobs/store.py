"""Finished jobs, kept in the user's cache."""

import pickle
from pathlib import Path
from typing import Any

from dpdforge.model.cache import cache_root
from dpdforge.model.files import write_whole


def recall(key: str) -> Any:
    """Return the result stored under `key`. Raises KeyError if there is none that can be read."""
    try:
        return pickle.loads(_file(key).read_bytes())
    except Exception as error:  # What pickle raises depends on where the damage is.
        raise KeyError(key) from error


def keep(key: str, pickled: bytes) -> Any:
    """Store a result, whole or not at all, and return it as `recall` will."""
    write_whole(_file(key), pickled)
    return pickle.loads(pickled)


def _file(key: str) -> Path:
    return cache_root() / "jobs" / f"{key}.pickle"
