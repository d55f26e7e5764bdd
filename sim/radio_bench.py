"""The converter wrapper's cocotb bench: two unrelated clocks, and all that belongs to the core's.

What happens on each converter clock is played and recorded by the Verilog around the wrapper.
"""

import json
import os
from pathlib import Path
from typing import Any

import cocotb
from cocotb.clock import Clock
from cocotb.simtime import get_sim_time
from cocotb.triggers import ClockCycles, FallingEdge, Timer

from dpdforge.sim.bus import Access, Answer, Bus


def _clock(port: Any, period_ps: int) -> Clock:
    clock = Clock(port, period_ps, "ps", impl="gpi", period_high=period_ps // 2)
    clock.start(start_high=False)
    return clock


async def _until(time_ps: int) -> None:
    await Timer(max(1, time_ps - round(get_sim_time("ps"))), "ps")


async def _use_bus(bus: Bus, job: dict[str, Any], answers: list[Answer]) -> None:
    for cycle, access in job["accesses"]:
        await _until(cycle * job["dac_ps"])
        answers.append(await bus.perform(Access(*access), ()))


@cocotb.test()
async def play_job(dut: Any) -> None:
    path = Path(os.environ["DPDFORGE_JOB"])
    job = json.loads(path.read_text())
    # Only the registers need a reset at power-up. The first upset ends it.
    dut.ap_rst_n.value, dut.ap_clk.value = not job["control"], 0
    answers: list[Answer] = []
    if job["control"]:
        cocotb.start_soon(_use_bus(Bus(dut), job, answers))
    _clock(dut.dac_clk, job["dac_ps"])
    await _until(job["phase_ps"])
    core = _clock(dut.ap_clk, job["core_ps"])
    for upset in job["upsets"]:
        await _until(upset["cycle"] * job["dac_ps"])
        await FallingEdge(dut.ap_clk)
        if upset["reset_cycles"]:
            dut.ap_rst_n.value = 0
            await ClockCycles(dut.ap_clk, upset["reset_cycles"], FallingEdge)
            dut.ap_rst_n.value = 1
        if upset["pause_cycles"]:
            core.stop()
            await Timer(1 + round(upset["pause_cycles"] * job["core_ps"]), "ps")
            core = _clock(dut.ap_clk, job["core_ps"])
    await _until((job["cycles"] + 2) * job["dac_ps"])
    results = {"spare_words": int(dut.dac_spare_words.value), "answers": answers}
    path.with_name("results.json").write_text(json.dumps(results))
