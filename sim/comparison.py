"""Compares what a simulator gave with the golden model, and names the first difference."""

from collections.abc import Sequence

import numpy as np

from dpdforge.hls.design import Design
from dpdforge.hls.golden import Words, golden_streams
from dpdforge.sim.rtl import Played, Run


def first_mismatch(wanted: Sequence[Words], received: Sequence[Words]) -> str | None:
    """Check as much as was received. Its last stream may be cut short, or empty."""
    for number, (expected, actual) in enumerate(zip(wanted, received, strict=False)):
        length = min(len(expected), len(actual))
        if len(wrong := np.flatnonzero((expected[:length] != actual[:length]).any(1))):
            at = wrong[0]
            return (
                f"sample {at} of stream {number} should be (I, Q) = {tuple(expected[at].tolist())} "
                f"and is {tuple(actual[at].tolist())}; {len(wrong)} of {length} differ"
            )
        ended = number < len(received) - 1
        if len(actual) > len(expected) or (ended and len(actual) < len(expected)):
            return f"stream {number} has {len(expected)} samples, and its TLAST is not on the last"
    return None


def fault_in(
    design: Design, run: Run, played: Played, wanted: Sequence[Words] | None = None
) -> str | None:
    """Return what is wrong with one run of the RTL. By default the golden output is `wanted`."""
    wanted = wanted or golden_streams(design.netlist, design.plan, run.streams)
    fault = first_mismatch(wanted, played.streams) or played.fault
    if not fault and not run.reset_after and len(played.streams) <= len(run.streams):
        fault = "the last beat has no TLAST"
    return fault and f"{run.name}: {fault}"
