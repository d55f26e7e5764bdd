"""Reads a folder's integer design, which needs neither torch nor the compiler."""

from pathlib import Path

from dpdforge.hls.design import Design
from dpdforge.hls.manifest import read_description
from dpdforge.hls.netlist_file import load_netlist
from dpdforge.hls.plan import StreamPlan
from dpdforge.model.errors import InputError

NETLIST = "model/integer_graph.json"
_KEYS = ("top", "sample_rate_hz", "clock_hz", "part", "input_frac_bits", "output_frac_bits")


def load_design(folder: Path) -> Design:
    said = read_description(folder)
    try:
        return Design(
            netlist=load_netlist(folder / NETLIST),
            plan=StreamPlan(**said["plan"]),
            identifier=said.get("identifier", 0),
            **{key: said[key] for key in _KEYS},
        )
    except (OSError, ValueError, KeyError, TypeError) as error:
        raise InputError(f"{folder} is damaged ({error!r}): compile it again") from error
