"""Writes the converter wrapper around a small core."""

from dataclasses import replace

from dpdforge.hls import radio
from dpdforge.hls.radio.sizing import Radio
from dpdforge.sim.radio_player import Wrapper
from support.netlists import design_of, scheduler_netlist
from support.rtl import write_rtl


def small_design(lane=(True, 2, 0), plan=(2, 2, 12, 3), **changes):
    return replace(design_of(scheduler_netlist(*lane), *plan), **changes)


def write_wrapper(design, folder, beat=None):
    """Return the wrapper, and its description."""
    rtl, pipeline = write_rtl(design, folder)
    core_files = [path.relative_to(folder).as_posix() for path in rtl.files]
    said = radio.write(design, pipeline, folder, core_files, output_peak=1.6, beat=beat)
    files = [*rtl.files, *(folder / name for name in said["rtl"])]
    return Wrapper(Radio(design, said["samples_per_beat"]), files, said["latency_cycles"]), said
