"""Times the peers, each beside dpdforge on the same weights and signal, on one core.

`speed.py` runs this with OpenDPD on the path. usage: speed_peers.py FOLDER
"""

import json
import sys
import time
from collections.abc import Callable
from functools import partial
from pathlib import Path

import numpy as np
import torch
from models import CascadedModel, CoreModel
from modules.train_funcs import net_train
from opendpd.core.fixed_point import quantise
from opendpd.export import c_backend

from dpdforge.hls.folder import DesignFolder
from dpdforge.model.networks import Architecture
from dpdforge.model.signals import ofdm
from dpdforge.model.training.recipe import PAPER
from dpdforge.sim.csim import run_cpp

SIGNAL = ofdm(symbols=120, seed=11)


def least_seconds(work: Callable[[], object], repeats: int = 3) -> float:
    times = []
    for _ in range(repeats):
        started = time.perf_counter()
        work()
        times.append(time.perf_counter() - started)
    return min(times)


def ours(folder: DesignFolder) -> float:
    return len(SIGNAL) / least_seconds(partial(folder.run, SIGNAL))


def opendpd_export(folder: DesignFolder, work: Path) -> float:
    """Its harness also writes every state, as it always does."""
    state = folder.model.module.state_dict()
    gru = quantise({f"backbone.{name}": weight.numpy() for name, weight in state.items()})
    work.mkdir(exist_ok=True)
    for name, text in c_backend.generate(gru).items():
        (work / name).write_text(text)
    program, words = c_backend.build(work), folder.words(SIGNAL)
    return len(SIGNAL) / min(c_backend.run_case(program, words, (), work, 32)[2] for _ in range(3))


def hls4ml_simulation(folder: DesignFolder) -> float:
    words = folder.words(SIGNAL[:20_000])
    return len(words) / least_seconds(partial(run_cpp, folder.path, [words]), 2)


def opendpd_step_s(steps: int = 8) -> float:
    """The paper's batch through its network and its twin, in OpenDPD's training loop."""
    both = CascadedModel(Architecture("ea_ccf_attgru", {}).build(), CoreModel(2, 23, 1, "gru"))
    both.freeze_pa_model()
    frames = np.resize(SIGNAL.view(np.float64), (PAPER.frames, PAPER.frame_samples, 2))
    batches = [(torch.tensor(frames, dtype=torch.float32),) * 2] * steps
    optimiser = torch.optim.AdamW(both.dpd_model.parameters(), PAPER.learning_rate)
    loss, cpu = torch.nn.MSELoss(), torch.device("cpu")
    return (
        least_seconds(partial(net_train, {}, both, batches, optimiser, loss, 200, cpu), 2) / steps
    )


def main() -> None:
    root = Path(sys.argv[1])
    gru, flagship, project = (DesignFolder(root / name) for name in ("gru32", "flagship", "hls4ml"))
    figures = {
        "dpdforge, GRU of 32, MS/s": ours(gru) / 1e6,
        "OpenDPD's C export, GRU of 32, MS/s": opendpd_export(gru, root / "opendpd_c") / 1e6,
        "dpdforge, ea_ccf_attgru, MS/s": ours(flagship) / 1e6,
        "hls4ml's C simulation, ea_ccf_attgru, MS/s": hls4ml_simulation(project) / 1e6,
        "OpenDPD, the paper's recipe, seconds a step": opendpd_step_s(),
    }
    print(json.dumps(figures))


if __name__ == "__main__":
    main()
