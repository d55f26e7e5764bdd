"""The bench's side of the AXI4-Lite port: a master that stalls at random, and scripts for it."""

import logging
import random
from collections.abc import Iterator, Sized
from typing import Any, Literal, NamedTuple

from cocotb.triggers import ClockCycles
from cocotbext.axi import AxiLiteBus, AxiLiteMaster


class Access(NamedTuple):
    """A step of a script. `poll` reads until it sees `value`, and `beats` waits for so many out."""

    kind: Literal["read", "write", "poll", "beats"]
    address: int = 0
    value: int = 0
    size: int = 4  # In bytes.


class Answer(NamedTuple):
    """What became of a step: the bus's response, of which 0 is OKAY, and any word read."""

    response: int = 0
    value: int = 0


def _pauses(chance: float, seed: int) -> Iterator[bool]:
    dice = random.Random(seed)
    while True:
        yield dice.random() < chance


class Bus:
    """Holds the port idle from the moment that it is made."""

    def __init__(self, dut: Any) -> None:
        logging.getLogger(f"cocotb.{dut._name}.s_axi_control").setLevel(logging.WARNING)
        port, self._clock = AxiLiteBus.from_prefix(dut, "s_axi_control"), dut.ap_clk
        self._master = AxiLiteMaster(port, dut.ap_clk, dut.ap_rst_n, reset_active_level=False)

    def stall(self, chance: float) -> None:
        """Pause each of the five channels on that share of the clocks."""
        write, read = self._master.write_if, self._master.read_if
        channels = (
            write.aw_channel,
            write.w_channel,
            write.b_channel,
            read.ar_channel,
            read.r_channel,
        )
        for seed, channel in enumerate(channels):
            channel.set_pause_generator(_pauses(chance, seed) if chance else None)
            channel.pause = False

    async def read(self, address: int, size: int = 4) -> Answer:
        done = await self._master.read(address, size)
        return Answer(int(done.resp), int.from_bytes(done.data, "little"))

    async def write(self, address: int, value: int, size: int = 4) -> Answer:
        done = await self._master.write(address, (value % 2**32).to_bytes(4, "little")[:size])
        return Answer(int(done.resp))

    async def perform(self, access: Access, output: Sized) -> Answer:
        """`output` is the list of the beats that have come out so far."""
        kind, address, value, size = access
        if kind == "write":
            return await self.write(address, value, size)
        if kind == "beats":
            while len(output) < value:
                await ClockCycles(self._clock, 4)
            return Answer()
        answer = await self.read(address, size)
        while kind == "poll" and answer.value != value:
            answer = await self.read(address, size)
        return answer
