"""Every architecture is its paper's size, can be trained, and traces to compact hardware."""

import numpy as np
import pytest
import torch
from torch import nn

from dpdforge.hls.graph import Product
from dpdforge.hls.trace import trace
from dpdforge.model.errors import InputError
from dpdforge.model.model import apply
from dpdforge.model.networks import Architecture, names
from dpdforge.model.recurrent import Recurrent
from support.modules import difference, randomised

THRESHOLDS = {"input_threshold": 0.05, "state_threshold": 0.1}
VARIANTS = [
    *((name, {}) for name in names()),
    ("ea_ccf_attgru", {"hidden": 4, "envelope": False, "channels": 0}),
    ("ea_ccf_attgru", {"hidden": 4, "attention": False, "bypass": False, "dual_track": True}),
    ("deltagru", {"hidden": 3, "layers": 3, **THRESHOLDS}),
    ("tres_deltagru", {"hidden": 3, "state_threshold": 0.1}),
    ("mp", {"taps": 1, "order": 1}),
]


def built(name, **options):
    return randomised(Architecture(name, options).build(), 0.2)


@pytest.mark.parametrize(("name", "options"), VARIANTS)
def test_it_traces(name, options):
    module = built(name, **options)
    assert difference(trace(module), module) < 1e-5


@pytest.mark.parametrize(("name", "options"), VARIANTS)
def test_gradients_are_finite_through_silence(name, options):
    module = built(name, **options).train()
    x = torch.linspace(-0.5, 0.5, 48).view(1, 24, 2)
    x[:, 4:9] = 0
    gradients = torch.autograd.grad(
        module(x.requires_grad_()).square().sum(), [x, *module.parameters()]
    )
    assert all(gradient.isfinite().all() and gradient.any() for gradient in gradients)


@pytest.mark.parametrize(
    ("name", "hidden", "parameters"),
    [
        ("lstm", 37, 6144),
        ("rvtdcnn", 156, 6116),
        ("tcn", 207, 6003),
        ("apnrru", 81, 6013),
        ("deltagru", 41, 6111),
        ("tres_deltagru", 42, 6156),
    ],
)
def test_parameter_counts_are_the_papers(name, hidden, parameters):
    assert sum(p.numel() for p in built(name, hidden=hidden).parameters()) == parameters


@pytest.mark.parametrize(
    ("name", "options", "products"),
    [
        ("gmp", {"taps": 11, "lag": 10, "lead": 0, "real": True}, 4 + 2 * 11),
        ("mp", {}, 4 + 2 * 4),
        ("apnrru", {}, 2 + 2 + 4 * 4 + 4 + 4 * 15 + 4),
    ],
)
def test_products_are_few(name, options, products):
    nodes = trace(built(name, **options)).nodes
    assert sum(len(node.channels) for node in nodes if isinstance(node.op, Product)) == products


SIGNAL = np.random.default_rng(0).normal(0, 0.3, (40, 2)) @ [1, 1j]


def past(delay):
    return np.pad(SIGNAL, 8)[8 - delay :][: len(SIGNAL)]


def test_the_memory_polynomial_is_its_formula():
    module = built("mp", taps=3, order=4)
    c = torch.complex(*module.filters.detach()).numpy()
    expected = sum(c[k, m] * past(m) * abs(past(m)) ** k for k, m in np.ndindex(c.shape))
    np.testing.assert_allclose(apply(module, SIGNAL), expected, atol=1e-6)


def test_the_generalised_memory_polynomial_is_its_formula():
    module = built("gmp", taps=3, order=3, lag=2, lead=1)
    linear = module.gains.bias.detach().numpy().reshape(3, 2) @ [1, 1j]
    c = np.moveaxis(module.gains.weight.detach().numpy().reshape(3, 2, 2, 4), 1, -1) @ [1, 1j]
    expected = sum(linear[m] * past(m) for m in range(3)) + sum(
        c[m, k, at] * past(m) * abs(past(m + 2 - at)) ** (k + 1) for m, k, at in np.ndindex(c.shape)
    )
    np.testing.assert_allclose(apply(module, SIGNAL), expected, atol=1e-6)


def test_the_delta_rule_equals_accumulating_the_changes():
    module = built("deltagru", hidden=4, layers=2, **THRESHOLDS).double().requires_grad_(False)
    features = 0.05 * torch.randn(50, 6, generator=torch.Generator().manual_seed(0)).cumsum(0)
    x = features = features.double()
    for weight_x, weight_h, sum_x, sum_h in module.rnn.all_weights:
        seen_x, seen_h, h, outputs = 0 * x[0], 0 * sum_h[:4], 0 * sum_h[:4], []
        for sample in x:
            step_x = nn.functional.hardshrink(sample - seen_x, THRESHOLDS["input_threshold"])
            step_h = nn.functional.hardshrink(h - seen_h, THRESHOLDS["state_threshold"])
            seen_x, seen_h = seen_x + step_x, seen_h + step_h
            sum_x, sum_h = sum_x + weight_x @ step_x, sum_h + weight_h @ step_h
            reset, update = (sum_x + sum_h)[:8].sigmoid().chunk(2)
            outputs.append(h := torch.lerp((sum_x[8:] + reset * sum_h[8:]).tanh(), h, update))
        x = torch.stack(outputs)
    torch.testing.assert_close(module.recur(features[None])[0], x)
    assert (module.rnn(features[None])[0] - x).abs().max() > 1e-3


def test_a_bad_option_is_named():
    with pytest.raises(InputError, match="state_threshold must be at least 0"):
        built("deltagru", state_threshold=-0.1)


def test_a_loop_that_is_chaotic_only_when_overdriven():
    def cell(x, h):
        rate = 2 + 2 * torch.tanh(x.square().sum(-1, keepdim=True)) ** 8
        return (rate * (h + 0.01) * (0.99 - h)).clamp(0, 1) * 0.98

    assert trace(Recurrent(cell, 2)).looped
