"""Times every command and its Python function, with peak memory, and the peers beside them.

usage: python benchmarks/speed.py [--folder DIR] [--networks NAME ...] [--skip TEXT ...]

Small inputs have 4,096 samples, and large ones are ten times the public data's. Each result is kept
in DIR/results.json, so a run that is cut short goes on. Builds and jobs start from an empty cache.
"""

import argparse
import json
import os
import subprocess
import sys
from collections.abc import Callable, Sequence
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

import numpy as np
from timing import Timing, timed, write_repeated

from dpdforge.model.cache import cache_root
from dpdforge.model.datasets import load_capture
from dpdforge.model.loading import load_model
from dpdforge.model.model import apply
from dpdforge.model.networks import names
from dpdforge.model.signals import ofdm, to_columns
from dpdforge.sim import tools

KINDS = ["ea_ccf_attgru", "lstm", "deltagru", "tcn", "gmp"]
PUBLIC = ["--data", "DPA_160MHz", "--twin", "twin_gru23"]
RAW = ["--rate", "640e6", "--bandwidth", "160e6"]
SMALL, LARGE, LARGE_CAPTURE, HUGE = 4096, 983_040, 4_915_200, 50_000_000


class Bench:
    def __init__(self, folder: Path, skip: Sequence[str]) -> None:
        self.folder, self._skip, self._file = folder, skip, folder / "results.json"
        self._results = json.loads(self._file.read_text()) if self._file.exists() else {}
        # Only what is downloaded is shared with the user's cache.
        tools.verilator(), load_capture("DPA_160MHz")
        (cache := folder / "cache").mkdir(parents=True, exist_ok=True)
        for name in ("tools", "datasets-1"):
            if not (cache / name).is_symlink() and (cache_root() / name).exists():
                (cache / name).symlink_to(cache_root() / name)
        os.environ["DPDFORGE_CACHE"] = str(cache)

    def once(self, name: str, measure: Callable[[], Any]) -> Any:
        if name not in self._results and not any(text in name for text in self._skip):
            self._results[name] = measure()
            self._file.write_text(json.dumps(self._results))
        return self._results.get(name)

    def time(self, name: str, *arguments: object, show: str | None = None) -> None:
        """`show` is a figure of the command's result to print beside it."""
        if found := self.once(name, lambda: timed(*arguments)):
            t = Timing(*found)
            name += f": {t.figures[show]:.1f} dBc" if show else ""
            name += f" (refused: {t.figures['error']})" if "error" in t.figures else ""
            cells = f"{t.command_s:.2f} | {t.function_s:.1f} | {t.cpu_s:.1f} | {t.gigabytes:.2f}"
            print(f"| {name} | {cells} |", flush=True)

    def signal(self, samples: int) -> Path:
        return write_repeated(self.folder / f"{samples}.npy", ofdm(symbols=8, seed=11), samples)

    def capture(self, samples: int) -> Path:
        x = ofdm(symbols=8, seed=12)
        table = np.hstack([to_columns(x), to_columns(apply(load_model("twin_gru40").module, x))])
        return write_repeated(self.folder / f"capture{samples}.npy", table, samples)


def time_network(b: Bench, name: str) -> None:
    model, design, out = b.folder / f"{name}.safetensors", b.folder / name, b.folder / "out.npy"
    b.time(
        f"`{name}`: train 300 steps", "train", "dpd", name, *PUBLIC, "--steps", 300, "--out", model
    )
    b.time(f"`{name}`: hls", "hls", model, "--out", design)
    for kind, subject in (("floats", model), ("bit-exact", design)):
        for size, samples in (("small", SMALL), ("large", LARGE)):
            b.time(f"`{name}`: run, {kind}, {size}", "run", subject, b.signal(samples), out)
    b.time(f"`{name}`: sim, small, cold", "sim", design, "--samples", SMALL)


def time_commands(b: Bench) -> None:
    at, flagship = b.folder, b.folder / "flagship"
    small, large = b.capture(16 * SMALL), b.capture(LARGE_CAPTURE)
    b.time("--help", "--help")
    b.time("inspect, small", "inspect", small, *RAW)
    b.time("inspect, large", "inspect", large, *RAW)
    train = ["train", "dpd", "ea_ccf_attgru", "--out", at / "trained.safetensors"]
    b.time("train dpd, 1 minute", *train, *PUBLIC, "--minutes", 1, show="aclr_dbc")
    twin = ["train", "pa", "gru", "--steps", 300, "--out", at / "twin.safetensors"]
    b.time("train pa, 300 steps, large", *twin, "--data", large, *RAW)
    b.time("hls", "hls", "ea_ccf_attgru", "--out", flagship)
    b.time(
        "hls --backend hls4ml",
        "hls",
        "ea_ccf_attgru",
        "--out",
        at / "hls4ml",
        "--backend",
        "hls4ml",
    )
    for hidden in (32, 64):  # The larger has ten times the flagship's weights.
        gru, size = at / f"gru{hidden}.safetensors", ["--option", f"hidden={hidden}"]
        b.time(
            f"train a GRU of {hidden}, 1,000 steps",
            "train",
            "dpd",
            "gru",
            *PUBLIC,
            *size,
            "--steps",
            1000,
            "--out",
            gru,
        )
        b.time(f"hls, a GRU of {hidden}", "hls", gru, "--out", at / f"gru{hidden}")
    b.time("eval", "eval", flagship)
    b.time("eval, large", "eval", flagship, "--data", large, *RAW)
    b.time("run, 50 million samples", "run", flagship, b.signal(HUGE), at / "out.npy")
    b.time("sim, cold", "sim", flagship)
    b.time("sim, again", "sim", flagship)
    b.time("sim --radio, a million samples", "sim", flagship, "--radio", "--samples", 2**20)
    b.time("report, cold", "report", flagship)
    b.time("report, again", "report", flagship)
    b.time("hls --reload head", "hls", "ea_ccf_attgru", "--out", at / "head", "--reload", "head")
    b.time("adapt", "adapt", at / "head", "--data", large, "--out", at / "adapted.bin")
    b.time("study operations", "study", "operations", "--out", at / "study")
    search = ["--trials", 4, "--steps", 300, "--architecture", "qgru"]
    b.time("explore, 4 trials", "explore", *PUBLIC, *search, "--out", at / "explore")


def time_peers(folder: Path) -> dict[str, float]:
    """OpenDPD goes in a folder that is thrown away, and borrows this environment's torch."""
    with TemporaryDirectory() as peers:
        pip = [sys.executable, "-m", "pip", "install", "--quiet", "--target", peers]
        subprocess.run([*pip, "--no-deps", "opendpd==2.4.2"], check=True)
        subprocess.run([*pip, "pydantic<3", "rich"], check=True)
        path = os.pathsep.join(filter(None, [os.environ.get("PYTHONPATH"), peers]))
        settings = os.environ | {
            "PYTHONPATH": path,
            "OMP_NUM_THREADS": "1",
            "NUMBA_NUM_THREADS": "1",
        }
        script = [sys.executable, Path(__file__).with_name("speed_peers.py"), folder]
        return dict(json.loads(subprocess.check_output(script, env=settings)))


def main() -> None:
    parser = argparse.ArgumentParser()
    parser.add_argument("--folder", type=Path, default=Path("build/speed"))
    parser.add_argument("--networks", nargs="*", choices=names(), default=KINDS)
    parser.add_argument("--skip", nargs="*", default=[], help="rows whose names hold this text")
    parser.add_argument(
        "--vendor-report", type=Path, help="a report of AMD's tools to time reading"
    )
    options = parser.parse_args()
    bench = Bench(options.folder.resolve(), options.skip)
    print("| Work | Command, s | Function, s | CPU, s | Memory, GB |\n|---|--:|--:|--:|--:|")
    time_commands(bench)
    if options.vendor_report:
        bench.time("vendor-report", "vendor-report", options.vendor_report)
    for name in options.networks:
        time_network(bench, name)
    print("\n| On one core | |\n|---|--:|")
    for name, figure in (bench.once("peers", lambda: time_peers(bench.folder)) or {}).items():
        print(f"| {name} | {figure:.3g} |")


if __name__ == "__main__":
    main()
