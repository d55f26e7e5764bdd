"""The closed loop's cocotb bench: one unbroken stream, and beside it a radio's control software.

Simulated time stands still while an adaptation is computed, and runs while its image is loaded.
"""

import json
import math
import runpy
from pathlib import Path
from typing import Any

import cocotb
import numpy as np
from cocotb.task import bridge, resume

from dpdforge._adapt import adapt
from dpdforge.adapting.scenario import MARGIN, ROUNDS, Scenario
from dpdforge.model.errors import DpdforgeError
from dpdforge.sim.bench import play_runs
from dpdforge.sim.bus import Access, Bus
from dpdforge.sim.rtl import unpack

_TIMEOUT_S = 3600  # The driver's clock is the wall's, by which a simulation is slow.


class _Mmio:
    """What PYNQ's MMIO is to the driver, which calls it from a thread of its own."""

    def __init__(self, bus: Bus) -> None:
        self._bus = bus

    def _perform(self, access: Access) -> int:
        answer = resume(self._bus.perform)(access, ())
        if answer.response:
            raise OSError(f"the bus refused to {access.kind} address {access.address:#x}")
        return answer.value

    def read(self, address: int) -> int:
        return self._perform(Access("read", address))

    def write(self, address: int, word: int) -> None:
        self._perform(Access("write", address, word))


async def _control(bus: Bus, run: dict[str, Any], seen: dict[str, Any]) -> None:
    """Leave what became of each round in the run's scratch folder."""
    scenario, scratch = Scenario(**run["scenario"]), Path(run["scratch"])
    design = scenario.folder.design
    plan, driver = design.plan, scenario.folder.path / "control" / f"{design.top}.py"
    core = runpy.run_path(str(driver))["Predistorter"](_Mmio(bus))

    async def capture(window: int) -> Path:
        samples = (scenario.samples(window).stop + MARGIN) * plan.channels
        beats = math.ceil(samples / plan.samples_per_beat)
        await bus.perform(Access("beats", value=beats), seen["beats"])
        pair = scenario.capture(unpack(seen["beats"], plan.samples_per_beat)[0], window)
        np.save(path := scratch / f"window_{window}.npy", [pair.input, pair.output])
        return path

    def load(image: Path) -> int:
        core.load(image.read_bytes(), _TIMEOUT_S)
        return int(core.commit_beat)

    reference, running, rounds = await capture(0), None, []
    for window in scenario.captured:
        data = await capture(window)
        try:
            said = adapt(
                scenario.path,
                data=data,
                out=data.with_suffix(".bin"),
                image=running,
                reference=reference,
                full_scale=1,
                steps=run["steps"],
            ).figures
        except DpdforgeError as error:
            said = {"refusals": [str(error)]}
        if not said["refusals"]:
            running = Path(said["out"])
            said["commit_beat"] = await bridge(load)(running)
        rounds.append(said)
    (scratch / ROUNDS).write_text(json.dumps(rounds))


@cocotb.test()
async def close_the_loop(dut: Any) -> None:
    await play_runs(dut, _control)
