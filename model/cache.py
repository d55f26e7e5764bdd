"""The user's cache, shared by every command that is running."""

import hashlib
import os
import shutil
from collections.abc import Callable
from pathlib import Path

from filelock import FileLock
from platformdirs import user_cache_path


def cache_root() -> Path:
    """Return `DPDFORGE_CACHE` if it is set, else the platform's cache folder."""
    return Path(os.environ.get("DPDFORGE_CACHE") or user_cache_path("dpdforge")).resolve()


def digest(*parts: object) -> str:
    """Name some content. A `Path` stands for its file's bytes, anything else for its `repr`."""
    total = hashlib.sha256()
    for part in parts:
        content = part.read_bytes() if isinstance(part, Path) else repr(part).encode()
        total.update(hashlib.sha256(content).digest())
    return total.hexdigest()[:32]


def cached_folder(name: str, fill: Callable[[Path], object]) -> Path:
    """Return the cache's folder `name`, calling `fill(folder)` first if it is not complete.

    The folder is filled in place, because installed tools record their own path.
    """
    folder = cache_root() / name
    complete = folder / ".complete"
    if not complete.exists():
        folder.parent.mkdir(parents=True, exist_ok=True)
        with FileLock(f"{folder}.lock"):
            if not complete.exists():
                shutil.rmtree(folder, ignore_errors=True)
                folder.mkdir()
                fill(folder)
                complete.touch()
    return folder
