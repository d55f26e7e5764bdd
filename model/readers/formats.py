"""Reads one file, in the format that its extension names."""

from collections.abc import Callable
from pathlib import Path

import numpy as np

from dpdforge.model.errors import InputError
from dpdforge.model.readers.arrays import read_mat, read_npy, read_npz
from dpdforge.model.readers.contents import Contents, describe, signals_in
from dpdforge.model.readers.sigmf_files import read_sigmf
from dpdforge.model.readers.text import read_text
from dpdforge.model.signals import Signal

READERS: dict[str, Callable[[Path], Contents]] = {
    **dict.fromkeys([".csv", ".tsv", ".txt"], read_text),
    ".npy": read_npy,
    ".npz": read_npz,
    ".mat": read_mat,
    **dict.fromkeys([".sigmf", ".sigmf-meta", ".sigmf-data", ".sigmf-collection"], read_sigmf),
}


def read_contents(path: Path) -> Contents:
    if not path.is_file():
        raise InputError(f"{path} is not a file: check the path")
    if path.suffix.lower() not in READERS:
        raise InputError(f"{path} is in no known format: use {', '.join(READERS)}")
    try:
        return READERS[path.suffix.lower()](path)
    except (InputError, MemoryError):
        raise
    except Exception as error:  # Each library has its own dozen ways to fail on a damaged file.
        raise InputError(
            f"{path} cannot be read as {path.suffix} ({error}): copy or export it again"
        ) from error


def sound_signals(path: Path, contents: Contents, first: int = 0) -> list[tuple[str, Signal]]:
    """Return at least one signal, all finite. `first` is the number of their first sample."""
    signals = [(name, signal) for name, signal in signals_in(path, contents) if len(signal)]
    if not signals:
        raise InputError(
            f"{path} has no complex samples, only {describe(contents)}: "
            "save a complex vector, or I and Q columns"
        )
    for name, signal in signals:
        if not (finite := np.isfinite(signal)).all():
            raise InputError(
                f"{path}: sample {first + finite.argmin()} of {name or 'the signal'} is NaN or "
                f"infinite ({signal[finite.argmin()]}): correct it, or export the samples again"
            )
    return signals


def read_file(path: Path) -> tuple[list[tuple[str, Signal]], dict[str, list[float]]]:
    """Return the file's signals, and its named single numbers."""
    contents = read_contents(path)
    numbers: dict[str, list[float]] = {}
    for name, array in contents:
        if array.size == 1 and array.dtype.kind in "iuf":
            numbers.setdefault(name, []).append(array.item())
    return sound_signals(path, contents), numbers
