"""The twin that an image was made for, which is kept beside it."""

from pathlib import Path

from dpdforge.model.checkpoint import SUFFIX
from dpdforge.model.loading import load_model
from dpdforge.model.model import Model


def twin_path(image: Path) -> Path:
    return image.with_suffix(f".twin{SUFFIX}")


def twin_beside(image: str | Path | None) -> Model | None:
    path = image and twin_path(Path(image))
    return load_model(path) if path and path.exists() else None
