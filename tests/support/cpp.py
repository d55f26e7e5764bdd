"""Checks a design's C++ against the golden model."""

import numpy as np

from dpdforge.hls.corners import swapping
from dpdforge.hls.golden import golden_streams
from dpdforge.sim.csim import run_cpp
from support.netlists import random_words


def awkward_streams(plan):
    """One beat, a block and a beat more or less, silence, full scale, and many blocks."""
    beat, block = plan.samples_per_beat, plan.block or 5
    sizes = [beat, block, block + beat, max(beat, block - beat), beat, 150 * plan.lanes * block]
    steady = [np.full((3 * block, 2), word, np.int16) for word in (2**15 - 1, 0, -(2**15))]
    return [*steady, *(random_words(size, seed) for seed, size in enumerate(sizes))]


def assert_exact(design, folder, streams, **options):
    reloads = swapping(design, streams)
    run = run_cpp(folder, streams, reloads, **options)
    wanted = golden_streams(design.netlist, design.plan, streams, reloads)
    for output, expected in zip(run.streams, wanted, strict=True):
        np.testing.assert_array_equal(output, expected)
    return run
