"""Adapts two designs, trains afresh for comparison, and prints the table in docs/adapting.md.

usage: python benchmarks/adaptation.py FOLDER [dpa|apa ...]

About twelve minutes of CPU. Whatever is in FOLDER already is not made again.
"""

import argparse
import cmath
import json
import math
import resource
import subprocess
import sys
import time
from dataclasses import replace
from pathlib import Path

import numpy as np

import dpdforge
from dpdforge.adapting.recapture import recapture
from dpdforge.adapting.scenario import with_noise
from dpdforge.hls.folder import DesignFolder
from dpdforge.model.capture import Units
from dpdforge.model.checkpoint import save_checkpoint
from dpdforge.model.datasets import load_capture
from dpdforge.model.loading import load_model
from dpdforge.model.model import Model, apply
from dpdforge.model.networks import Architecture
from dpdforge.model.networks._drifted import Drifted
from dpdforge.model.training.recipe import Budget
from dpdforge.model.training.trainer import Trainer

_DRIVE_DB, _PHASE_DEG, _NOISE_DB, _CAPTURED = 0.5, 5, -50, 65_536
_COMMAND = "import sys, dpdforge.cli; sys.exit(dpdforge.cli.main())"


def make(out: Path, *arguments: object) -> float:
    """Run a command that writes `out`, and return the CPU seconds of its whole process."""
    record = out.with_name(f"{out.name}.seconds")
    if not record.exists():
        before = sum(resource.getrusage(resource.RUSAGE_CHILDREN)[:2])
        words = [sys.executable, "-c", _COMMAND, *map(str, arguments), "--out", out]
        subprocess.run(words, stdout=sys.stderr, check=True)
        record.write_text(
            json.dumps(sum(resource.getrusage(resource.RUSAGE_CHILDREN)[:2]) - before)
        )
    return float(record.read_text())


def row(label: str, model: Path | str, twin: Path | str, seconds: float = 0, **image: Path) -> None:
    scores = dpdforge.evaluate(model, twin=twin, **image)
    cells = label, f"{scores['aclr_dbc']:.2f}", f"{scores['nmse_db']:.2f}"
    print(f"| {' | '.join(cells)} | {f'{seconds:.0f} s' if seconds else ''} |", flush=True)


def compiled(model: str, folder: Path, *options: str) -> dict[str, Path]:
    designs = {mode: folder / f"{model}_{mode}" for mode in ("head", "all")}
    for mode, design in designs.items():
        make(design, "hls", model, "--reload", mode, *options)
    return designs


def adapted(designs: dict[str, Path], data: Path | str, amplifier: Path) -> None:
    row("Not adapted", designs["all"], amplifier)
    for mode, design in designs.items():
        image = design.with_suffix(".bin")
        seconds = make(image, "adapt", design, "--data", data)
        row(f"`adapt`, `{mode}`", design, amplifier, seconds, image=image)


def afresh(data: Path, original: Model, out: Path) -> None:
    """Train a twin and a predistorter. `dpdforge train` would scale and turn the capture."""
    started, capture = time.process_time(), recapture(data, original, original.spec, Units())
    twin = Trainer(capture).fit("twin", original.architecture, Budget(steps=8000))
    trainer = Trainer(load_capture("DPA_160MHz"))
    model = trainer.fit("fresh", Architecture("ea_ccf_attgru"), Budget(steps=12_000), [twin])
    save_checkpoint(replace(model, recipe={"cpu_seconds": time.process_time() - started}), out)


def dpa(folder: Path) -> None:
    """The drifted amplifier is known exactly, and everything is scored through it."""
    designs, twin = compiled("ea_ccf_attgru", folder), load_model("twin_gru23")
    drifted = Drifted(twin.module, 10 ** (_DRIVE_DB / 20), cmath.rect(1, math.radians(_PHASE_DEG)))
    amplifier, capture = folder / "drifted.safetensors", folder / "drifted.npy"
    architecture = replace(twin.architecture, drifted=True)
    save_checkpoint(replace(twin, module=drifted, architecture=architecture), amplifier)
    x = DesignFolder(designs["all"]).run(load_capture("DPA_160MHz").train.input[:_CAPTURED])
    np.save(capture, [x, with_noise(apply(drifted, x), _NOISE_DB, seed=0)])

    row("Before the drift", designs["all"], "twin_gru23")
    adapted(designs, capture, amplifier)
    model = folder / "dpa_fresh.safetensors"
    if not model.exists():
        afresh(capture, twin, model)
    row("Afresh, from the capture", model, amplifier, load_model(model).recipe["cpu_seconds"])
    train = "train", "dpd", "ea_ccf_attgru", "--data", "DPA_160MHz", "--twin", amplifier
    for name, pruning in (("pruned", ("--weights", 1127, "--digits", 8)), ("dense", ())):
        model = folder / f"dpa_{name}.safetensors"
        seconds = make(model, *train, "--steps", 12_000, *pruning)
        row(f"Afresh, through the true amplifier, {name}", model, amplifier, seconds)


def apa(folder: Path) -> None:
    """Everything is scored through a twin of the second capture that nothing was trained on."""
    designs = compiled("ea_ccf_attgru_apa", folder, "--part", "xcvu9p")
    data, scorer = "APA_200MHz_b", folder / "apa_scorer.safetensors"
    options = "--option", "hidden=28", "--option", "lookahead=3", "--seed", 1
    make(scorer, "train", "pa", "gru", "--data", data, "--steps", 6000, *options)
    adapted(designs, data, scorer)

    # As the shipped ea_ccf_attgru_apa and its twin were made.
    twin, model = folder / "apa_twin.safetensors", folder / "apa_dense.safetensors"
    seconds = make(
        twin, "train", "pa", "gru", "--data", data, "--steps", 8000, "--option=hidden=32"
    )
    options = "--option", "hidden=16", "--option", "channels=8", "--twin", twin
    seconds += make(
        model, "train", "dpd", "ea_ccf_attgru", "--data", data, "--steps", 5000, *options
    )
    row("Afresh", model, scorer, seconds)
    row(
        "`adapt`, `all`, through its own twin",
        designs["all"],
        None,
        image=designs["all"].with_suffix(".bin"),
    )
    row("Afresh, through its own twin", model, twin)


def main() -> None:
    cases = {"dpa": dpa, "apa": apa}
    parser = argparse.ArgumentParser()
    parser.add_argument("folder", type=Path)
    parser.add_argument("cases", nargs="*", default=cases)
    options = parser.parse_args()
    options.folder.mkdir(parents=True, exist_ok=True)
    for name in options.cases:
        print(f"\n| {name.upper()} | ACLR, dBc | NMSE, dB | CPU time |\n|---|--:|--:|--:|")
        cases[name](options.folder)


if __name__ == "__main__":
    main()
