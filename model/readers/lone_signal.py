"""One signal in or out of a file. A long `.npy` file is never in memory whole."""

import io
from collections.abc import Callable, Iterable, Iterator
from pathlib import Path

import numpy as np
import pandas as pd
import scipy.io

from dpdforge.model.errors import InputError
from dpdforge.model.files import write_whole
from dpdforge.model.readers.contents import Contents
from dpdforge.model.readers.formats import read_contents, sound_signals
from dpdforge.model.readers.names import side_of
from dpdforge.model.signals import Samples, Signal, joined

_WRITERS: dict[str, Callable[[io.BytesIO, Signal], object]] = {
    ".csv": lambda file, x: pd.DataFrame({"I": x.real, "Q": x.imag}).to_csv(file, index=False),
    ".npz": lambda file, x: np.savez(file, signal=x),
    ".mat": lambda file, x: scipy.io.savemat(file, {"signal": x}, oned_as="column"),
}
_INT16_FULL_SCALE = 32768
_MOST_PATTERN_LEVELS = 32
_PIECE = 1 << 20
_LEAST_ROWS = 8  # With fewer, a table could be taken for one that lies on its side.


def _input_of(path: Path, contents: Contents, first: int = 0) -> Signal:
    signals = sound_signals(path, contents, first)
    chosen = [x for name, x in signals if len(signals) == 1 or side_of(name) == "input"]
    if len(chosen) != 1:
        raise InputError(f"{path} holds {len(signals)} signals: keep one, or name one `input`")
    return chosen[0]


class _Mapped:
    """A long `.npy` file. It is mapped anew for each stretch, so that no page stays in memory."""

    def __init__(self, path: Path, length: int, full_scale: float = 1) -> None:
        self._path, self._length, self._full_scale = path, length, full_scale

    def __len__(self) -> int:
        return self._length

    def __getitem__(self, part: slice) -> Signal:
        start, stop, _ = part.indices(self._length)
        first = min(start, self._length - _LEAST_ROWS)
        rows = slice(first, max(stop, first + _LEAST_ROWS))
        arrays = read_contents(self._path)
        cut = [(name, np.moveaxis(x, np.argmax(x.shape), 0)[rows]) for name, x in arrays]
        return _input_of(self._path, cut, first)[start - first : stop - first] / self._full_scale


def _full_scale(path: Path, signal: Samples) -> float:
    """A lone signal may be backed off on purpose, so its peak does not give its scale."""
    levels, peak = np.zeros(0), 0.0
    for first in range(0, len(signal), _PIECE):
        piece = signal[first : first + _PIECE]
        values = piece.view(np.float64)
        if (values != values.round()).any():
            return 1
        levels, peak = np.union1d(levels, values), max(peak, abs(piece).max())
    # A few whole numbers are a test pattern at unit scale, such as steps that overdrive a design.
    if len(levels) <= _MOST_PATTERN_LEVELS:
        return 1
    if abs(peak / _INT16_FULL_SCALE - 1) < 0.01:
        return _INT16_FULL_SCALE
    raise InputError(
        f"{path} holds integer counts that peak at {peak:.0f}: say with --full-scale which count "
        "stands for one (16384 for a design's words)"
    )


def open_signal(path: str | Path, full_scale: float | None = None) -> Samples:
    """Open one signal, or a capture's input. The value `full_scale` in the file becomes one."""
    if full_scale is not None and not 0 < full_scale < np.inf:
        raise InputError(f"the full scale is {full_scale}: give a number above zero")
    path = Path(path)
    contents = read_contents(path)
    if path.suffix.lower() == ".npy" and (length := max(contents[0][1].shape, default=0)) > _PIECE:
        return _Mapped(path, length, full_scale or _full_scale(path, _Mapped(path, length)))
    signal = _input_of(path, contents)
    return signal / (full_scale or _full_scale(path, signal))


def read_signal(path: str | Path, full_scale: float | None = None) -> Signal:
    return open_signal(path, full_scale)[:]


def _npy(pieces: Iterable[Signal], length: int) -> Iterator[bytes]:
    header = io.BytesIO()
    fields = {"descr": "<c16", "fortran_order": False, "shape": (length,)}
    np.lib.format.write_array_header_1_0(header, fields)
    yield header.getvalue()
    yield from (piece.astype("<c16", copy=False).tobytes() for piece in pieces)


def write_pieces(path: str | Path, pieces: Iterable[Signal], length: int) -> None:
    """Write a complex vector, or I and Q columns to a CSV file. It appears whole or not at all."""
    path, file = Path(path), io.BytesIO()
    if (suffix := path.suffix.lower()) == ".npy":
        write_whole(path, _npy(pieces, length))
    elif suffix in _WRITERS:
        _WRITERS[suffix](file, joined(pieces))
        write_whole(path, file.getvalue())
    else:
        raise InputError(f"cannot write {path}: end its name with {', '.join(_WRITERS)}, .npy")


def write_signal(path: str | Path, signal: Signal) -> None:
    write_pieces(path, [signal], len(signal))
