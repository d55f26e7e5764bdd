"""A float model or a design folder, for the commands that take either.

torch takes seconds to import, and a design's bit-exact model has no need of it.
"""

from __future__ import annotations

from collections.abc import Callable, Iterable
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING, NamedTuple

from dpdforge.hls.manifest import is_design, read_description
from dpdforge.model.errors import InputError
from dpdforge.model.shipped import shipped_names
from dpdforge.model.signals import Samples, Signal, joined

if TYPE_CHECKING:
    from dpdforge.model.loading import ModelSource
    from dpdforge.model.model import Model


class Subject(NamedTuple):
    name: str
    arithmetic: str
    pieces: Callable[[Samples], Iterable[Signal]]
    float_model: Callable[[], Model]

    def run(self, signal: Signal) -> Signal:
        return joined(self.pieces(signal))


def _design(folder: Path, image: str | Path | None) -> Subject:
    from dpdforge.hls.control.image import read_image
    from dpdforge.hls.design_file import load_design
    from dpdforge.hls.golden import golden_pieces

    def float_model() -> Model:
        from dpdforge.hls.folder import DesignFolder

        return DesignFolder(folder).model

    design, name = load_design(folder), read_description(folder)["models"]["float"]
    bank = None if image is None else read_image(Path(image), design)
    return Subject(name, "bit-exact", partial(golden_pieces, design, bank=bank), float_model)


def open_subject(source: ModelSource, image: str | Path | None = None) -> Subject:
    """A shipped model's name means that model, even beside a folder of the same name."""
    if is_design(source) and source not in shipped_names():
        return _design(Path(str(source)), image)
    if image is not None:
        raise InputError(f"{source} is no design folder, so it takes no image: leave --image out")
    from dpdforge.model.loading import load_model
    from dpdforge.model.model import apply_in_pieces

    model = load_model(source)
    return Subject(model.name, "float", partial(apply_in_pieces, model.module), lambda: model)
