import pytest
import torch

from dpdforge.model.errors import InputError
from dpdforge.model.networks import Architecture


@pytest.mark.parametrize(
    ("options", "parameters"),
    [
        ({}, 6009),
        ({"envelope": False}, 5977),
        ({"channels": 0}, 4777),
        ({"attention": False}, 4953),
        ({"bypass": False}, 6002),
        ({"dual_track": True}, 6217),
    ],
)
def test_the_papers_variants_have_its_sizes_and_are_causal(options, parameters):
    module = Architecture("ea_ccf_attgru", options).build()
    assert sum(weight.numel() for weight in module.parameters()) == parameters
    x = torch.randn(2, 20, 2)
    torch.testing.assert_close(module(x)[:, :9], module(x[:, :9]))


def test_a_gru_looks_ahead_by_as_much_as_it_is_told():
    x = torch.randn(1, 20, 2, requires_grad=True)
    Architecture("gru", {"lookahead": 3}).build()(x)[0, 10].sum().backward()
    assert x.grad[0].abs().sum(1).nonzero().max() == 13


@pytest.mark.parametrize("modulate", ["candidate", "forget"])
def test_the_ac_lstm_follows_the_papers_equations(modulate):
    torch.manual_seed(0)
    module = Architecture("ac_lstm", {"hidden": 3, "layers": 2, "modulate": modulate}).build()
    for weight in module.parameters():
        weight.data.normal_()
    x = torch.randn(6, 2)

    inputs = list(x)
    for layer in module.layers:
        h, c = torch.zeros(2, 3)
        for t in range(len(x)):
            gamma, beta = layer.film_out(layer.film_hidden(x[t].norm()[None]).tanh()).chunk(2)
            i, f, g, o = (layer.gates(inputs[t]) + layer.loop.cell.feedback(h)).chunk(4)
            if modulate == "candidate":
                c = f.sigmoid() * c + i.sigmoid() * (gamma * g.tanh() + beta)
            else:
                c = (gamma * f + beta).sigmoid() * c + i.sigmoid() * g.tanh()
            inputs[t] = h = o.sigmoid() * c.tanh()
    torch.testing.assert_close(
        module(x[None])[0], module.out(module.fc(torch.stack(inputs)).relu())
    )


@pytest.mark.parametrize(
    ("name", "options", "message"),
    [
        ("transformer", {}, "choose from ac_lstm, .*gru"),
        ("_features", {}, "no architecture"),
        ("gru", {"width": 3}, "no option 'width': choose from hidden"),
        ("gru", {"hidden": 2.5}, "hidden is 2.5"),
        ("gru", {"hidden": 0}, "hidden=0.* cannot be built"),
        ("ac_lstm", {"modulate": "output"}, "candidate or forget"),
    ],
)
def test_a_bad_name_or_option_is_explained(name, options, message):
    with pytest.raises(InputError, match=message):
        Architecture(name, options).build()


def test_an_lstm_with_the_hidden_head_is_an_unmodulated_ac_lstm():
    plain = Architecture("lstm", {"hidden": 3, "hidden_head": True}).build()
    modulated = Architecture("ac_lstm", {"hidden": 3, "layers": 1}).build()
    modulated.fc, modulated.out, (layer,) = plain.fc_hid, plain.fc_out, modulated.layers
    layer.film_out.weight.data.zero_()
    layer.gates.weight.data = plain.rnn.weight_ih_l0.data
    layer.gates.bias.data = plain.rnn.bias_ih_l0.data + plain.rnn.bias_hh_l0.data
    layer.loop.cell.feedback.weight.data = plain.rnn.weight_hh_l0.data
    x = torch.randn(2, 9, 2)
    torch.testing.assert_close(plain(x), modulated(x))
