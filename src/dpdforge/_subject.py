"""A float model or a design folder, for the commands that take either."""

from collections.abc import Callable, Iterable
from functools import partial
from pathlib import Path
from typing import NamedTuple

from dpdforge.hls.manifest import is_design
from dpdforge.model.errors import InputError
from dpdforge.model.loading import ModelSource, load_model, shipped_names
from dpdforge.model.model import Model, apply_in_pieces
from dpdforge.model.signals import Samples, Signal, joined


class Subject(NamedTuple):
    model: Model
    arithmetic: str
    pieces: Callable[[Samples], Iterable[Signal]]

    def run(self, signal: Signal) -> Signal:
        return joined(self.pieces(signal))


def open_subject(source: ModelSource, image: str | Path | None = None) -> Subject:
    """A shipped model's name means that model, even beside a folder of the same name."""
    if is_design(source) and source not in shipped_names():
        from dpdforge.hls.control.image import read_image
        from dpdforge.hls.folder import DesignFolder
        from dpdforge.hls.golden import golden_pieces

        folder = DesignFolder(Path(str(source)))
        bank = None if image is None else read_image(Path(image), folder.design)
        return Subject(folder.model, "bit-exact", partial(golden_pieces, folder.design, bank=bank))
    if image is not None:
        raise InputError(f"{source} is no design folder, so it takes no image: leave --image out")
    model = load_model(source)
    return Subject(model, "float", partial(apply_in_pieces, model.module))
