"""The studies' own arithmetic, against what the papers state."""

import numpy as np
import pytest
import torch
from torch import nn

from dpdforge.model.metrics import decibels, nmse_db
from dpdforge.model.model import Model, apply
from dpdforge.studies import ac_lstm, adaptation, capacity, noise, operations, quantisation, timing
from dpdforge.studies.networks import DEFAULT_SIZE, EQUAL_SIZE, PROPOSED, VARIANTS


def reported(*entries):
    sized = [entry for entry in entries if "parameters" in entry.paper]
    return pytest.mark.parametrize("entry", sized, ids=[entry.label for entry in sized])


def untrained(entry):
    return Model(entry.network.build(), entry.label)


@reported(PROPOSED, *DEFAULT_SIZE, *EQUAL_SIZE, *VARIANTS, *capacity.SIZES)
def test_parameters_equal_the_papers(entry):
    assert untrained(entry).parameters == entry.paper["parameters"]


@reported(*ac_lstm.MODELS)
def test_amplifier_models_are_as_near_as_their_sizes_allow(entry):
    tolerance = 0 if entry.label.endswith("MP") else 0.03
    assert ac_lstm.count(untrained(entry)) == pytest.approx(entry.paper["parameters"], tolerance)


def test_operations_equal_the_papers_where_it_counts_alike():
    rows = {row.label: row for row in operations.run(bench=None).rows}
    for label, row in rows.items():
        for key in row.paper.keys() - {"element_multiplies", "additions", "roots"}:
            # The dilated filter's newest tap reads what the fusion reads, so the two become one.
            merged = 4 * 16 if (label[:2], key) == ("E:", "dense_multiplies") else 0
            assert row.runs[key] == [row.paper[key] - merged], (label, key)
    lstm = rows["LSTM, 37"]
    assert lstm.runs["element_multiplies"] == [3 * 37]
    assert lstm.runs["additions"] == [4 * 37 * (2 + 37) + 37 + 2 * 37]


@pytest.mark.parametrize("delay", [-0.5, -0.05, 0, 0.3, 0.5])
def test_the_lagrange_delay_is_as_accurate_as_the_paper_says(delay):
    turns = np.linspace(-80e6, 80e6, 33)[:, None] / 640e6
    times = np.arange(16)
    output = apply(timing.LagrangeDelay(delay), np.exp(2j * np.pi * turns * times))
    ratio = (output / np.exp(2j * np.pi * turns * (times - delay)))[:, 3:-3]
    assert abs(decibels(abs(ratio) ** 2)).max() < 0.0013
    assert abs(np.angle(ratio, deg=True)).max() < 0.023


def test_noise_has_the_stated_ratio():
    signal = 3 * np.exp(0.1j * np.arange(1000))
    assert nmse_db(noise.with_noise(signal, 35), signal) == pytest.approx(-35)


@pytest.mark.parametrize(
    ("aclr", "blocks"),
    [([0] * 8, 3), ([2, 0, 0, 1, 0.4, 0, 0, 0, 0, 0], 7), ([1, -1] * 4, 8), ([0], 1)],
)
def test_settling_ends_with_the_third_steady_block(aclr, blocks):
    assert adaptation.blocks_to_settle(np.array(aclr)) == blocks


def test_weights_are_rounded_to_a_grid_that_ends_at_their_peak():
    layer = nn.Linear(2, 2)
    layer.weight.data, layer.bias.data = (
        torch.tensor([[-0.6, 0.25], [0.09, 0.5001]]),
        torch.zeros(2),
    )
    quantisation.rounded(Model(layer, "layer"), bits=3)
    torch.testing.assert_close(layer.weight.data, torch.tensor([[-0.6, 0.2], [0, 0.6]]))
    assert not layer.bias.any()
