"""The trained models that come with dpdforge."""

from pathlib import Path


def shipped_path(name: str) -> Path:
    return Path(__file__).with_name(f"{name}.safetensors")


def shipped_names() -> list[str]:
    return sorted(path.stem for path in Path(__file__).parent.glob(shipped_path("*").name))
