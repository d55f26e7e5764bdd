"""Every way of naming a model."""

import importlib.util
import pickle
import re
import sys
import zipfile
import zlib
from collections.abc import Mapping
from dataclasses import replace
from pathlib import Path

import numpy as np
import torch
from torch import Tensor, nn

from dpdforge.model.checkpoint import from_checkpoint, read_safetensors
from dpdforge.model.errors import InputError
from dpdforge.model.model import Model, require_finite, with_weights
from dpdforge.model.networks import Architecture
from dpdforge.model.shipped import shipped_names, shipped_path

ModelSource = str | Path | nn.Module | Model

_FACTORY = re.compile(r"(.+\.py):(\w+)")


def load_model(source: ModelSource) -> Model:
    """Load a shipped model's name, a checkpoint, a state dict, `file.py:name` or a module."""
    if isinstance(source, Model):
        return source
    if isinstance(source, nn.Module):
        return _from_module(source, type(source).__name__)
    if source in shipped_names():
        return _from_file(shipped_path(str(source)))
    if factory := _FACTORY.fullmatch(str(source)):
        return _from_module(_call_factory(Path(factory[1]), factory[2]), factory[2])
    return _from_file(Path(source))


def _from_module(module: nn.Module, name: str) -> Model:
    require_finite(module.state_dict(), name)
    return Model(module.eval(), name)


def _call_factory(path: Path, name: str) -> nn.Module:
    spec = importlib.util.spec_from_file_location(f"_dpdforge_user_{path.stem}", path)
    if not path.is_file() or spec is None or spec.loader is None:
        raise InputError(f"{path} does not exist: check the path")
    script = sys.modules[spec.name] = importlib.util.module_from_spec(spec)
    folder = str(path.resolve().parent)
    sys.path.insert(0, folder)  # As when Python runs the file: it may import its neighbours.
    try:
        spec.loader.exec_module(script)
        with torch.random.fork_rng(devices=[]):
            torch.manual_seed(0)  # Weights that the file leaves random are the same every time.
            module = getattr(script, name)()
    except Exception as error:
        raise InputError(f"{path}:{name} failed: {type(error).__name__}: {error}") from error
    finally:
        sys.path.remove(folder)
    if not isinstance(module, nn.Module):
        raise InputError(
            f"{path}:{name} returned a {type(module).__name__}: return a torch.nn.Module"
        )
    return module


def _from_file(path: Path) -> Model:
    if path.suffix == ".py":
        raise InputError(f"{path} needs the function that builds the model: write {path}:name")
    if not path.is_file():
        raise InputError(
            f"{path} is not a file or a shipped model: give a checkpoint's path, or one of "
            + ", ".join(shipped_names())
        )
    match path.suffix.lower():
        case ".safetensors":
            weights, metadata = read_safetensors(path)
            if "format_version" in metadata:
                return replace(from_checkpoint(weights, metadata, path), name=path.stem)
        case ".npz":
            weights = _read_npz(path)
        case ".pt" | ".pth":
            weights = _read_torch(path)
        case _:
            raise InputError(f"{path} is no kind of checkpoint: give a .safetensors, .pt or .npz")
    if weights and all(key.startswith("backbone.") for key in weights):
        from dpdforge.model.opendpd import from_opendpd

        architecture, weights = from_opendpd(weights, path)
    else:
        architecture = _recognise(weights, path)
    return Model(with_weights(architecture, weights, str(path)), path.stem, architecture)


def _read_npz(path: Path) -> dict[str, Tensor]:
    try:
        with path.open("rb") as file, np.lib.npyio.NpzFile(file) as arrays:
            return {
                key: torch.from_numpy(array.astype(array.dtype.newbyteorder("=")))
                for key, array in arrays.items()
            }
    except (
        zipfile.BadZipFile,
        zlib.error,
        EOFError,
        ValueError,
        TypeError,
        AttributeError,
    ) as error:
        raise InputError(
            f"{path} is truncated or not an .npz of numbers ({error}): save or copy it again"
        ) from error


def _read_torch(path: Path) -> dict[str, Tensor]:
    remedy = "save it again with torch.save(module.state_dict(), path)"
    try:
        weights = torch.load(path, map_location="cpu", weights_only=True)
    except pickle.UnpicklingError as error:
        raise InputError(
            f"{path} is damaged or holds Python objects, which are unsafe to load: {remedy}"
        ) from error
    except Exception as error:  # What torch raises depends on where the file was cut.
        raise InputError(f"{path} is truncated or not a torch file: {remedy}") from error
    if not isinstance(weights, dict) or not all(
        isinstance(key, str) and isinstance(weight, Tensor) for key, weight in weights.items()
    ):
        raise InputError(f"{path} is not a bare state dict: {remedy}")
    return {key: weight.detach() for key, weight in weights.items()}


def _recognise(weights: Mapping[str, Tensor], path: Path) -> Architecture:
    """Name the architecture of a bare state dict, from its keys and shapes."""

    def size(key: str, axis: int) -> int:
        if key not in weights or weights[key].ndim < 2:
            raise InputError(f"{path} has no matrix {key}: export the model again")
        return weights[key].shape[axis]

    layers = {key.partition(".")[0] for key in weights}
    if "gru" in layers:
        return Architecture(
            "ea_ccf_attgru",
            {
                "hidden": size("gru.weight_hh_l0", 1),
                "channels": size("ccf.weight", 0) if "ccf" in layers else 0,
                "envelope": size("ccf.weight" if "ccf" in layers else "gru.weight_ih_l0", 1) != 2,
                "attention": "gate" in layers,
                "bypass": bool({"bypass", "alpha"} & layers),
                "dual_track": "dilated" in layers,
            },
        )
    if "rnn" in layers:
        depth = sum(key.startswith("rnn.weight_hh_l") for key in weights)
        return Architecture("gru", {"hidden": size("rnn.weight_hh_l0", 1), "layers": depth})
    raise InputError(
        f"{path} is not an EA-CCF-AttGRU, GRU or OpenDPD state dict (it holds "
        f"{', '.join(sorted(layers)) or 'nothing'}): load it in a function, and give file.py:name"
    )
