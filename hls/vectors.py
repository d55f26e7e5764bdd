"""Test vectors as text: one sample a line, `I Q LAST`, with LAST 1 at the end of each stream."""

from collections.abc import Sequence
from pathlib import Path

import numpy as np

from dpdforge.hls.golden import Reloads, Words


def write_vectors(path: Path, streams: Sequence[Words], reloads: Reloads | None = None) -> None:
    """With `reloads`, bank 1 adds 2 to LAST, and the banks go to `banks.txt` beside `path`."""
    rows = np.pad(np.concatenate(streams), ((0, 0), (0, 1)))
    rows[np.cumsum([len(stream) for stream in streams]) - 1, 2] = 1
    path.parent.mkdir(parents=True, exist_ok=True)
    if reloads:
        rows[:, 2] += 2 * np.concatenate(reloads.tags)
        np.savetxt(path.with_name("banks.txt"), np.column_stack(reloads.banks), "%d")
    np.savetxt(path, rows, "%d")


def read_vectors(path: Path) -> list[Words]:
    """Return the streams in a file. Samples after the last LAST are a stream too."""
    rows = np.loadtxt(path, np.int16, ndmin=2)
    streams = np.split(rows[:, :2], np.flatnonzero(rows[:, 2] & 1) + 1)
    return [stream for stream in streams if len(stream)]
