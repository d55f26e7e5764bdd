"""`dpdforge run`: applies a model to a signal in a file."""

from __future__ import annotations

from pathlib import Path
from typing import TYPE_CHECKING

from dpdforge._result import Result
from dpdforge._subject import open_subject
from dpdforge.model.readers import open_signal, write_pieces

if TYPE_CHECKING:
    from dpdforge.model.loading import ModelSource


def run(
    model: ModelSource,
    source: str | Path,
    out: str | Path,
    *,
    full_scale: float | None = None,
    image: str | Path | None = None,
) -> Result:
    """Apply a float model, or a design folder's bit-exact model, to one stream."""
    subject = open_subject(model, image)
    signal = open_signal(source, full_scale)
    write_pieces(out, subject.pieces(signal), len(signal))
    figures = {
        "model": subject.name,
        "arithmetic": subject.arithmetic,
        "samples": len(signal),
    }
    summary = f"Wrote {len(signal):,} samples to {out}, from the {subject.arithmetic} model"
    return Result(figures | {"out": str(out)}, summary)
