"""Lays out the lane: one module for each layer, and one for each table."""

from collections import defaultdict
from collections.abc import Iterator
from dataclasses import dataclass, field
from itertools import count
from typing import Any

from dpdforge.hls.coefficients import arrays, bank_bits
from dpdforge.hls.netlist import (
    BANK_LAYER,
    STEP,
    Coefficient,
    Constant,
    Delay,
    Lookup,
    Multiply,
    Port,
    Range,
    Table,
)
from dpdforge.hls.pipeline import Bits, Cell, Pipeline
from dpdforge.hls.render import render
from dpdforge.hls.stages import in_block_ram
from dpdforge.hls.verilog.expressions import Expressions, Signal, literal, signal_of

Places = dict[Coefficient, Bits]


@dataclass
class _Stage:
    """What one clock cycle of a layer holds, as (target, expression) pairs and template fields."""

    wires: list[tuple[str, str]] = field(default_factory=list)
    flip_flops: list[tuple[str, str]] = field(default_factory=list)
    shifts: list[dict[str, Any]] = field(default_factory=list)
    multipliers: list[dict[str, Any]] = field(default_factory=list)
    roms: list[dict[str, Any]] = field(default_factory=list)
    turns: list[dict[str, Any]] = field(default_factory=list)


def _table_bits(table: Table) -> tuple[Bits, Bits]:
    """Return the bits of a table's address and of its entries."""
    spans = Range(0, len(table.entries) - 1), Range(min(table.entries), max(table.entries))
    return Bits(spans[0].bits - 1, 0), Bits(spans[1].bits - 1, 0)


class _Layer:
    """`places` gives each coefficient's bits in a bank."""

    def __init__(
        self, top: str, name: str, pipeline: Pipeline, indices: list[int], places: Places
    ) -> None:
        self.banks: Bits | None = None
        self.top, self.name, self.pipeline, self.indices = top, name, pipeline, indices
        self.text = Expressions(pipeline)
        self.stages: dict[int, _Stage] = defaultdict(_Stage)
        self.wires: list[Signal] = []
        self.registers: list[Signal] = []
        self.ports: list[Signal] = []
        lookups: dict[int, list[dict[str, Any]]] = defaultdict(list)
        for index in indices:
            cell = pipeline.cells[index]
            own = signal_of(pipeline, index, 0)
            match op := cell.value.op:
                case Port():
                    self.ports.append(own)
                case Coefficient():
                    self._coefficient(cell, own, places[op])
                case Multiply():
                    self._multiplier(cell, own)
                case Lookup():
                    lookups[op.table].append(self._rom_port(cell, own, op))
                case Delay() if pipeline.sequential:
                    self._held_delay(cell, own, op)
                case _:
                    self.wires.append(own)
                    self.stages[cell.stage].wires.append((own.name, self.text.logic(cell)))
            self._delay_line(cell, own)
        for number, ports in lookups.items():
            table = pipeline.netlist.tables[number]
            sharing = 2 if table.block_ram else 1
            for first in range(0, len(ports), sharing):
                shared = ports[first : first + sharing]
                module = rom_name(top, table, len(shared))
                self.stages[shared[0]["stage"]].roms.append(
                    {"module": module, "clocked": table.block_ram, "ports": shared}
                )
        self.inputs = sorted({*self.ports} | {s for s in self.text.used if s.value not in indices})

    def _coefficient(self, cell: Cell, own: Signal, place: Bits) -> None:
        self.banks = place.union(self.banks or place)
        bank, bits = self.text.sign(cell.reads["bank"]), f"[{place.high}:{place.low}]"
        self.wires.append(own)
        self.stages[cell.stage].wires.append((own.name, f"{bank} ? bank1{bits} : bank0{bits}"))

    def _multiplier(self, cell: Cell, own: Signal) -> None:
        netlist = self.pipeline.netlist
        factors: list[dict[str, Any]] = []
        for name in "ab":
            read = cell.reads[name]
            bits = Bits(netlist.range_of(read.term).signed_bits - 1, 0)
            fixed = isinstance(netlist.values[read.term.value].op, Constant)
            text = self.text.bits(read, bits)
            factors.append({"name": name, "width": bits.width, "text": text, "fixed": fixed})
        width = factors[0]["width"] + factors[1]["width"]
        product = own._replace(name=f"{own.name}_m", bits=Bits(max(width - 1, own.bits.high), 0))
        addend = cell.reads.get("addend")
        self.registers.append(own)
        self.stages[cell.stage - 1].multipliers.append(
            {
                "result": own.name,
                "factors": factors,
                "product": product,
                "total": self.text.part(product, own.bits),
                "addend": addend and self.text.bits(addend, own.bits),
            }
        )

    def _rom_port(self, cell: Cell, own: Signal, op: Lookup) -> dict[str, Any]:
        address, entry = _table_bits(self.pipeline.netlist.tables[op.table])
        # A table may be wider than the entries that this one reader can reach.
        data = own if entry == own.bits else own._replace(name=f"{own.name}_entry", bits=entry)
        self.wires += dict.fromkeys([data, own])
        if data != own:
            self.stages[cell.stage].wires.append((own.name, self.text.part(data, own.bits)))
        stage = cell.stage - 2 * in_block_ram(self.pipeline.netlist, op)
        return {
            "address": self.text.bits(cell.reads["x"], address),
            "data": data.name,
            "stage": stage,
        }

    def _shift(self, line: Signal, source: str, width: int, enable: str | None = None) -> str:
        """Add a shift register of words, and return its last word."""
        top = line.bits.high
        rest = top >= width and self.text.part(line, Bits(top - width, 0))
        self.registers.append(line)
        self.stages[line.stage].shifts.append(
            {"name": line.name, "rest": rest, "source": source, "enable": enable}
        )
        return self.text.part(line, Bits(top, top - width + 1))

    def _held_delay(self, cell: Cell, own: Signal, op: Delay) -> None:
        def timing(name: str) -> str:
            signal = signal_of(self.pipeline, cell.reads[name].term.value, cell.reads[name].delay)
            return self.text.part(signal, signal.bits)

        width, source = own.bits.width, self.text.bits(cell.reads["x"], own.bits)
        self.wires.append(own)
        if "running" in cell.reads:
            sizes = {"width": width, "depth": op.steps, "oldest": own.name, "newest": source}
            state = sizes | {"write": timing("enable"), "running": timing("running")}
            self.stages[cell.stage].turns.append(state)
        else:
            line = own._replace(name=f"{own.name}_held", bits=Bits(width * op.steps - 1, 0))
            last = self._shift(line, source, width, timing("enable"))
            self.stages[cell.stage].wires.append((own.name, last))

    def _delay_line(self, cell: Cell, own: Signal) -> None:
        previous = own
        for register in cell.registers:
            signal = signal_of(self.pipeline, own.value, register.delay)
            source, width = self.text.part(previous, register.bits), register.bits.width
            if register.shifts:
                bits = Bits(width * register.shifts - 1, 0)
                line = signal._replace(name=f"{signal.name}_line", bits=bits, stage=previous.stage)
                source = self._shift(line, source, width)
            self.registers.append(signal)
            self.stages[signal.stage - 1].flip_flops.append((signal.name, source))
            previous = signal

    def module(self, outputs: list[Signal]) -> str:
        for signal in outputs:
            self.text.part(signal, signal.bits)
        products = [m["product"] for stage in self.stages.values() for m in stage.multipliers]
        signals = (*self.inputs, *self.wires, *self.registers, *products)
        inner = set(signals) - set(outputs)
        return render(
            "verilog/layer.v",
            module=f"{self.top}_{self.name}",
            top=self.top,
            name=self.name,
            banks=self.banks,
            fans_out=self.name == BANK_LAYER,
            inputs=self.inputs,
            outputs=[(signal, signal in self.registers) for signal in outputs],
            wires=[signal for signal in self.wires if signal in inner],
            registers=[signal for signal in self.registers if signal in inner],
            stages=sorted(self.stages.items()),
            clocked=self.clocked,
            unused=[part for signal in signals for part in self.text.unused(signal)],
        )

    @property
    def clocked(self) -> bool:
        roms = (rom for stage in self.stages.values() for rom in stage.roms)
        turns = any(stage.turns for stage in self.stages.values())
        return bool(self.registers) or turns or any(rom["clocked"] for rom in roms)


def rom_name(top: str, table: Table, ports: int) -> str:
    return f"{top}_{table.name}_rom{ports if ports > 1 else ''}"


def rom_module(module: str, table: Table, ports: int) -> str:
    address, entry = _table_bits(table)
    padding = (0,) * ((1 << address.width) - len(table.entries))
    entries = [literal(value, entry) for value in table.entries + padding]
    template = "verilog/block_rom.v" if table.block_ram else "verilog/lut_rom.v"
    return render(
        template, module=module, address=address, entry=entry, entries=entries, ports="ab"[:ports]
    )


def lane_modules(top: str, pipeline: Pipeline) -> Iterator[tuple[str, str]]:
    """Yield the name and text of each module of the lane, in compile order."""
    members = defaultdict(list)
    for index, cell in pipeline.cells.items():
        if cell.registers or not isinstance(cell.value.op, Port):
            members[cell.value.layer].append(index)
    places = {
        op: Bits(low + array.bits - 1, low)
        for array in arrays(pipeline.netlist)
        for op, low in zip(array.entries, count(array.low, array.bits))
    }
    layers = [_Layer(top, name, pipeline, indices, places) for name, indices in members.items()]
    text = Expressions(pipeline)
    words = [text.bits(read, Bits(15, 0)) for read in pipeline.output]
    crossing = {*text.used, *(signal for layer in layers for signal in layer.inputs)}
    ports = {
        s for s in crossing if isinstance(pipeline.cells[s.value].value.op, Port) and not s.delay
    }
    between = sorted(crossing - ports)

    roms = {r["module"] for x in layers for stage in x.stages.values() for r in stage.roms}
    for table in pipeline.netlist.tables:
        for readers in (1, 2):
            if (module := rom_name(top, table, readers)) in roms:
                yield module, rom_module(module, table, readers)
    running_bits = Range(0, pipeline.most_running).bits
    if any(stage.turns for layer in layers for stage in layer.stages.values()):
        yield f"{top}_turns", render("verilog/turns.v", top=top, running_bits=running_bits)
    instances = []
    for layer in layers:
        outputs = [signal for signal in between if signal.value in layer.indices]
        yield f"{top}_{layer.name}", layer.module(outputs)
        names = [signal.name for signal in (*layer.inputs, *outputs)]
        connected = {name: name for name in ["clk"] * layer.clocked + names}
        if layer.banks:
            connected |= {
                f"bank{n}": f"bank{n}[{layer.banks.high}:{layer.banks.low}]" for n in "01"
            }
        instances.append((layer.name, connected))
        for signal in layer.inputs:
            text.part(signal, signal.bits)
    offered = ["clk", "sample_i", "sample_q", "sample_outside", "sample_step", "sample_valid"]
    offered += ["sample_running"] * pipeline.sequential
    taken = {name for _, names in instances for name in names} | {s.name for s in ports}
    yield (
        f"{top}_lane",
        render(
            "verilog/lane.v",
            top=top,
            pipeline=pipeline,
            step_bits=pipeline.netlist.range_of(STEP).bits,
            running_bits=running_bits,
            bank_bits=bank_bits(pipeline.netlist),
            wires=between,
            instances=instances,
            words=words,
            unused=[name for name in offered if name not in taken]
            + [part for signal in between for part in text.unused(signal)],
        ),
    )
