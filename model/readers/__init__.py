"""Signals and captures in files. docs/captures.md lists the formats."""

from dpdforge.model.readers.lone_signal import open_signal, read_signal, write_pieces, write_signal
from dpdforge.model.readers.recording import Recording, read_recording

__all__ = [
    "Recording",
    "open_signal",
    "read_recording",
    "read_signal",
    "write_pieces",
    "write_signal",
]
