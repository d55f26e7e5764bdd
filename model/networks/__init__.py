"""The networks that dpdforge can train and store, one a file.

A file's name is the architecture's name. It binds `Network` to a module class that maps
`[batch, time, 2]` to `[batch, time, 2]`. The constructor's arguments are the architecture's
options: each is an int, float, bool or str, and has a default.
"""

import inspect
import pkgutil
from collections.abc import Mapping
from dataclasses import dataclass, field
from importlib import import_module

from torch import nn

from dpdforge.model.errors import InputError
from dpdforge.model.networks._drifted import Drifted

Option = int | float | bool | str


def names() -> list[str]:
    """Return the name of every architecture."""
    return sorted(found.name for found in pkgutil.iter_modules(__path__) if found.name[0] != "_")


def _network(name: str) -> type[nn.Module]:
    if name not in names():
        raise InputError(f"no architecture is called {name!r}: choose from {', '.join(names())}")
    network: type[nn.Module] = import_module(f"{__name__}.{name}").Network
    return network


def _checked(name: str, option: str, value: Option, default: Option) -> Option:
    if type(default) is float and type(value) is int:
        return float(value)
    if type(value) is not type(default):
        raise InputError(f"{name}'s option {option} is {value!r}: give a value like {default!r}")
    return value


@dataclass(frozen=True)
class Architecture:
    """A network's name and options: all that is needed to build it again."""

    name: str
    options: Mapping[str, Option] = field(default_factory=dict)
    drifted: bool = False  # A twin that adaptation has put inside a drive level and a gain.

    def __post_init__(self) -> None:
        # Defaults are spelled out, so that a stored model outlives a change to them.
        arguments = inspect.signature(_network(self.name)).parameters
        options = {option: argument.default for option, argument in arguments.items()}
        for option, value in self.options.items():
            if option not in options:
                raise InputError(
                    f"{self.name} has no option {option!r}: choose from {', '.join(options)}"
                )
            options[option] = _checked(self.name, option, value, options[option])
        object.__setattr__(self, "options", options)

    def build(self) -> nn.Module:
        """Return a new module with random weights."""
        try:
            network = _network(self.name)(**self.options)
        except (ValueError, RuntimeError, ZeroDivisionError) as error:
            raise InputError(f"{self} cannot be built: {error}") from error
        return Drifted(network) if self.drifted else network

    def __str__(self) -> str:
        return f"{self.name}({', '.join(f'{key}={value}' for key, value in self.options.items())})"
