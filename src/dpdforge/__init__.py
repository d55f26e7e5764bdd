"""Turns a trained neural predistorter into a streaming, bit-exact FPGA design."""

from importlib import import_module
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from dpdforge._adapt import adapt
    from dpdforge._closed_loop import closed_loop
    from dpdforge._compile import compile
    from dpdforge._evaluate import evaluate
    from dpdforge._explore import explore
    from dpdforge._inspect import inspect
    from dpdforge._report import report
    from dpdforge._run import run
    from dpdforge._simulate import simulate
    from dpdforge._study import study
    from dpdforge._train import train
    from dpdforge._vendor_report import vendor_report

__all__ = [
    "adapt",
    "closed_loop",
    "compile",
    "evaluate",
    "explore",
    "inspect",
    "report",
    "run",
    "simulate",
    "study",
    "train",
    "vendor_report",
]


def __getattr__(name: str) -> Any:
    # Loaded on first use: importing torch takes seconds, which `--help` should not.
    if name in __all__:
        return getattr(import_module(f"dpdforge._{name}"), name)
    raise AttributeError(f"module 'dpdforge' has no attribute {name!r}")
