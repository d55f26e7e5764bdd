import pickle

import numpy as np
import pytest
import torch

from dpdforge.jobs.keys import key_of
from dpdforge.model.loading import load_model
from dpdforge.model.model import apply
from dpdforge.model.networks import Architecture, names


def test_values_that_differ_have_different_keys():
    zeros = np.zeros(4)
    values = [None, 0, 0.0, False, "0", b"0", [0], (0,), {0}, {0: 0}, [[0], 0], [0, [0]], abs, min]
    values += [zeros, zeros.reshape(2, 2), zeros.view(np.int64), torch.zeros(4), np.float32(0)]
    assert len(set(map(key_of, values))) == len(values)


def test_sharing_and_layout_do_not_count():
    row, square = [1.5], np.arange(4).reshape(2, 2)
    assert key_of([row, row]) == key_of([[1.5], [1.5]])
    assert key_of(square) == key_of(np.asfortranarray(square))


@pytest.mark.parametrize("name", names())
def test_a_network_keeps_its_key_until_a_weight_changes(name):
    module = Architecture(name).build()
    key = key_of(module)
    apply(module, np.ones(64, complex))
    assert key_of(pickle.loads(pickle.dumps(module))) == key
    next(module.parameters()).data.view(-1)[0] += 1e-3
    assert key_of(module) != key


TWIN = """
import torch
GAIN = 2.0

def squash(x):
    return [torch.tanh(GAIN * x) for _ in "1"][0]

class Twin(torch.nn.Module):
    offset = 0.25

    def forward(self, x):
        return squash(x) + self.offset
"""


def test_a_users_module_is_known_by_all_its_code(tmp_path):
    def key(text):
        (folder := tmp_path / str(len(list(tmp_path.iterdir())))).mkdir()
        (folder / "twin.py").write_text(text)
        return key_of(load_model(f"{folder}/twin.py:Twin"))

    assert key(TWIN) == key(f"# A comment.\n{TWIN}")
    edits = [("", ""), ("2.0", "3.0"), ("tanh", "sin"), ("0.25", "0.5"), (") + self", ") - self")]
    assert len({key(TWIN.replace(*edit)) for edit in edits}) == len(edits)
