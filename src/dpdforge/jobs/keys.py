"""Naming a value by its content.

A pickle's bytes will not do: they hold a tensor's address, and tell a copy from a shared object.
"""

import hashlib
import sys
from collections.abc import Iterator
from types import BuiltinFunctionType, CodeType, EllipsisType, FunctionType, ModuleType, NoneType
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
        case ModuleType():
            return [value.__name__]
        case type() if _is_users(value):
            members = vars(value).items()
            return value.__bases__, {key: each for key, each in members if _is_logic(key, each)}
        case FunctionType() if _is_users(value):
            used = {name: value.__globals__.get(name) for name in _names(value.__code__)}
            return *_function(value), used
        case FunctionType():
            return _function(value)
        case staticmethod() | classmethod():
            return [value.__func__]
        case property():
            return [value.fget]
        case type() | BuiltinFunctionType():
            return value.__module__, value.__qualname__
        case CodeType():  # Without its line numbers, so that an edit elsewhere changes nothing.
            return value.co_qualname, value.co_code, value.co_consts, value.co_names
    if hasattr(value, "detach"):  # A tensor, told without the seconds that importing torch takes.
        return value.requires_grad, value.numpy(force=True)
    return value.__reduce_ex__(4)


def _function(value: FunctionType) -> tuple[Any, ...]:
    bound = [cell.cell_contents for cell in value.__closure__ or ()]
    return value.__module__, value.__code__, value.__defaults__, value.__kwdefaults__, bound


def _is_users(value: type | FunctionType) -> bool:
    """Whether it may be edited between two runs, as a twin in `file.py:name` may."""
    package = str(value.__module__).partition(".")[0]
    file = getattr(sys.modules.get(package), "__file__", None) or ""
    return not (package == "dpdforge" or package in sys.stdlib_module_names or "-packages" in file)


def _is_logic(name: str, member: object) -> bool:
    """Whether a class's member is a method or a constant, and not Python's book-keeping."""
    return isinstance(member, FunctionType) or not name.startswith(("__", "_abc_"))


def _names(code: CodeType) -> Iterator[str]:
    yield from code.co_names
    for constant in code.co_consts:
        if isinstance(constant, CodeType):
            yield from _names(constant)
