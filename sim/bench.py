"""The cocotb bench. It plays the runs in `job.json` through the ports, and records what comes out.

It knows only the port names, so it drives our Verilog and the RTL that Vitis exports alike.
"""

import json
import os
import random
from collections.abc import Callable, Coroutine
from pathlib import Path
from typing import Any

import cocotb
from cocotb.clock import Clock
from cocotb.triggers import ClockCycles, RisingEdge, SimTimeoutError, with_timeout

from dpdforge.sim.bus import Access, Bus

_RESET_CYCLES = 16
_LONG_STALL = (5000, 3500)  # Of every so many cycles, the sink is only ready for the first few.


class _ProtocolError(Exception):
    pass


async def _reset(dut: Any) -> None:
    dut.ap_rst_n.value = dut.s_axis_TVALID.value = dut.m_axis_TREADY.value = 0
    await ClockCycles(dut.ap_clk, _RESET_CYCLES)
    dut.ap_rst_n.value = 1


async def _play(dut: Any, run: dict[str, Any], patience: int, seen: dict[str, Any]) -> None:
    """Send `run["beats"]`, each with TLAST in its lowest bit, and fill `seen` as it goes."""
    beats, pace, stall = run["beats"], run["cycles_per_beat"], run["stall"]
    wanted = run["reset_after"] or len(beats)
    arrivals, departures, output = seen["arrivals"], seen["departures"], seen["beats"]
    dice, edge, width = random.Random(len(beats)), RisingEdge(dut.ap_clk), len(dut.s_axis_TDATA)
    offering = ready = False
    held: int | None = None
    cycle = quiet = 0
    # Once all is out, a while longer shows that nothing more comes.
    while len(output) < wanted or (not run["reset_after"] and quiet < min(patience, 200)):
        sent = len(arrivals)
        due = arrivals[0] + sent * pace if sent else 0
        if not offering:
            offering = sent < len(beats) and cycle >= due and dice.random() >= stall
            beat = beats[sent] if offering else dice.getrandbits(width + 1)
            dut.s_axis_TDATA.value, dut.s_axis_TLAST.value = beat >> 1, beat & 1
            dut.s_axis_TVALID.value = offering
        long_stall = stall and cycle % _LONG_STALL[0] >= _LONG_STALL[1]
        if ready != (dice.random() >= stall and not long_stall):
            dut.m_axis_TREADY.value = ready = not ready
        await edge
        quiet += cycle >= due or sent == len(beats)
        if offering and dut.s_axis_TREADY.value:
            arrivals.append(cycle)
            offering, quiet = False, 0
        shown = None
        if dut.m_axis_TVALID.value:
            shown = int(dut.m_axis_TDATA.value) << 1 | int(dut.m_axis_TLAST.value)
        if held is not None and shown != held:
            raise _ProtocolError(f"output beat {len(output)} changed while it was stalled")
        held = None if ready else shown
        if shown is not None and ready:
            output.append(shown)
            departures.append(cycle)
            quiet = 0
        if len(output) > len(arrivals):
            raise _ProtocolError(f"{len(output)} beats came out for {len(arrivals)} that went in")
        if quiet > patience + _LONG_STALL[0]:
            raise _ProtocolError(f"it hung after {len(arrivals)} beats in and {len(output)} out")
        cycle += 1


async def _script(bus: Bus, run: dict[str, Any], seen: dict[str, Any]) -> None:
    for step in run["script"]:
        seen["answers"].append(await bus.perform(Access(*step), seen["beats"]))


async def play_runs(dut: Any, software: Callable[..., Coroutine[Any, Any, None]]) -> None:
    """`software` uses the bus while each run streams, and takes what `_script` does."""
    path = Path(os.environ["DPDFORGE_JOB"])
    job = json.loads(path.read_text())
    dut.ap_rst_n.value = 0
    period_ps, bus = 2 * round(5e11 / job["clock_hz"]), Bus(dut) if job["control"] else None
    Clock(dut.ap_clk, period_ps, "ps", impl="gpi").start(start_high=False)
    results = []
    for run in job["runs"]:
        seen: dict[str, Any] = {key: [] for key in ("arrivals", "departures", "beats", "answers")}
        seen["fault"] = script = None
        await _reset(dut)
        if bus:
            bus.stall(run["stall"] * bool(run["script"]))
            script = cocotb.start_soon(software(bus, run, seen))
        try:
            await _play(dut, run, job["patience"], seen)
            if script:
                await with_timeout(script, period_ps * job["patience"] * 10, "ps")
        except SimTimeoutError:
            seen["fault"] = f"the bus hung at step {len(seen['answers'])} of its script"
        except _ProtocolError as error:
            seen["fault"] = str(error)
        except ValueError:
            seen["fault"] = "a port carries an unknown (X) value"
        if script:
            script.cancel()
        results.append(seen)
    path.with_name("results.json").write_text(json.dumps(results))


@cocotb.test()
async def play_job(dut: Any) -> None:
    await play_runs(dut, _script)
