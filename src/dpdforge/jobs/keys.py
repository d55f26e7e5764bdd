"""Naming a value by its content.

A pickle's bytes will not do: they hold a tensor's address, and tell a copy from a shared object.
"""

import hashlib
from collections.abc import Iterator
from types import BuiltinFunctionType, CodeType, EllipsisType, FunctionType, NoneType
from typing import Any

import numpy as np

_ATOMS = (NoneType, EllipsisType, bool, int, float, complex, str, bytes)


def key_of(value: Any, _within: tuple[int, ...] = ()) -> str:
    """Return a name that equal values share, in any process."""
    digest = hashlib.sha256(type(value).__name__.encode())
    if type(value) in _ATOMS:
        digest.update(repr(value).encode())
    elif isinstance(value, np.ndarray) and not value.dtype.hasobject:
        digest.update(f"{value.dtype} {value.shape}".encode())
        digest.update(np.ascontiguousarray(value).data)
    elif id(value) in _within:  # A module that holds one of its own methods, for example.
        digest.update(str(_within.index(id(value))).encode())
    else:
        for part in _parts(value):
            digest.update(key_of(part, (*_within, id(value))).encode())
    return digest.hexdigest()[:32]


def _parts(value: Any) -> Any:
    match value:
        case list() | tuple() | Iterator():
            return value
        case dict():
            return value.items()
        case set() | frozenset():
            return sorted(map(key_of, value))
        case type() | BuiltinFunctionType():
            return value.__module__, value.__qualname__
        case FunctionType():
            bound = [cell.cell_contents for cell in value.__closure__ or ()]
            return value.__module__, value.__code__, value.__defaults__, value.__kwdefaults__, bound
        case CodeType():  # Without its line numbers, so that an edit elsewhere changes nothing.
            return value.co_qualname, value.co_code, value.co_consts, value.co_names
    if hasattr(value, "detach"):  # A tensor, told without the seconds that importing torch takes.
        return value.requires_grad, value.numpy(force=True)
    return value.__reduce_ex__(4)
