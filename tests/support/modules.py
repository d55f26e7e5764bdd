"""Small torch modules for the compiler's tests: written out, or drawn from a seed."""

import random

import torch
from torch import nn
from torch.nn import functional as F  # noqa: N812

from dpdforge.hls.floats import GraphModule
from dpdforge.model.networks import Architecture
from dpdforge.model.recurrent import Recurrent


class Net(nn.Module):
    """A module with `parts` as its attributes, whose forward is `body(self, x)`."""

    def __init__(self, body, **parts):
        super().__init__()
        self.body = body
        for name, part in parts.items():
            setattr(self, name, part)

    def forward(self, *args):
        return self.body(self, *args)


def randomised(module, scale=0.3):
    """Give every weight a value, since many start as zeros or ones that would hide a fault."""
    generator = torch.Generator().manual_seed(1)
    for name, weight in module.state_dict().items():
        if weight.is_floating_point() or weight.is_complex():
            noise = torch.randn(weight.shape, generator=generator, dtype=weight.dtype) * scale
            weight.copy_(noise.abs() + 0.5 if name.endswith("running_var") else noise)
    return module.eval()


def difference(graph, module, length=97):
    """Return the largest error of `graph` against `module`, over the output's peak."""
    x = 0.3 * torch.randn(2, length, 2, generator=torch.Generator().manual_seed(7))
    with torch.no_grad():
        expected = module.eval()(x.clone())
    assert expected.std() > 0
    return float((GraphModule(graph)(x.double()) - expected).abs().max() / expected.abs().max())


def _convolution(rng, width):
    taps, dilation = rng.choice([2, 3, 5]), rng.choice([1, 2, 3])
    reach = (taps - 1) * dilation
    groups = rng.choice([1, width])
    size = width if groups > 1 else rng.randint(2, 4)
    padding, body = rng.choice(
        [
            (0, lambda m, x: m.conv(F.pad(x.mT, (reach, 0))).mT),
            (reach, lambda m, x: m.conv(x.transpose(1, 2))[:, :, :-reach].permute(0, 2, 1)),
            (0, lambda m, x: m.conv(F.pad(x.mT, (reach // 2, reach - reach // 2))).mT),
        ]
    )
    conv = nn.Conv1d(width, size, taps, 1, padding, dilation, groups, bias=rng.random() < 0.7)
    return Net(body, conv=conv), size


def _recurrence(rng, width):
    size = rng.randint(2, 3)
    if rng.random() < 0.25:
        return Recurrent(rng.choice([nn.GRUCell, nn.LSTMCell])(width, size)), size
    kind = rng.choice([nn.GRU, nn.LSTM, nn.RNN])
    rnn = kind(width, size, rng.choice([1, 1, 2]), bias=rng.random() < 0.7, batch_first=True)
    return Net(lambda m, x: m.rnn(x)[0], rnn=rnn), size


def _matrix(rng, width):
    size = rng.randint(2, 5)
    return nn.Linear(width, size, bias=rng.random() < 0.7), size


def _activation(rng, width):
    kinds = [nn.ReLU, nn.LeakyReLU, nn.Tanh, nn.Sigmoid, nn.Hardswish, nn.SiLU, nn.GELU, nn.ELU]
    return rng.choice([*kinds, nn.Hardtanh, nn.Softplus, nn.Dropout])(), width


def _normalisation(rng, width):
    return Net(lambda m, x: m.norm(x.mT).mT, norm=nn.BatchNorm1d(width)), width


def _gate(rng, width):
    def body(m, x):
        value, gate = m.both(x).chunk(2, -1)
        return x + m.scale * value * gate.sigmoid()

    return Net(body, both=nn.Linear(width, 2 * width), scale=nn.Parameter(torch.ones(()))), width


def _shift(rng, width):
    by = rng.randint(1, 4)
    past, ahead = (
        lambda m, x: torch.cat([x, F.pad(x, (0, 0, by, 0))[:, :-by, :1]], -1),
        lambda m, x: torch.cat([x, F.pad(x[:, by:, -1:], (0, 0, 0, by))], -1),
    )
    return Net(rng.choice([past, ahead])), width + 1


def _polynomial(rng, width):
    return Net(lambda m, x: torch.stack([x[..., 0] ** 2, x.sum(-1), x[..., 0] * x[..., 1]], -1)), 3


def _features(rng):
    def body(m, x):
        envelope = (x**2).sum(-1, keepdim=True).sqrt()
        extra = [[], [envelope], [envelope, envelope**3], [x / (envelope + 1e-3)]][choice]
        return torch.cat([x, *extra], -1)

    choice = rng.randrange(4)
    return Net(body), [2, 3, 4, 4][choice]


def random_module(seed):
    """Return a chain of two to five of the supported layers, beside a bypass."""
    rng = random.Random(seed)
    makers = [_convolution, _recurrence, _matrix, _activation, _activation]
    makers += [_normalisation, _gate, _shift, _polynomial]
    first, width = _features(rng)
    chain = nn.Sequential(first)
    for _ in range(rng.randint(2, 5)):
        layer, width = rng.choice(makers)(rng, width)
        chain.append(layer)
    chain.append(nn.Linear(width, 2))
    module = Net(lambda m, x: 0.5 * x + m.chain(x), chain=chain)
    generator = torch.Generator().manual_seed(seed)
    for weight in randomised(module).parameters():
        if weight.ndim > 1 and rng.random() < 0.3:
            weight.data *= torch.rand(weight.shape, generator=generator) < 0.6
    return module


def seeded(name="gru", **options):
    torch.manual_seed(0)
    return Architecture(name, options).build().eval()
