"""One step of a lane as C++: a function for each layer, and one that calls them in order."""

from collections.abc import Container, Mapping, Sequence
from functools import partial
from typing import NamedTuple

from dpdforge.hls.netlist import PORTS, Coefficient, Constant, Netlist, Port, Term, terms
from dpdforge.hls.render import render
from dpdforge.hls.vitis.banks import bank_ports
from dpdforge.hls.vitis.printer import Printer, is_computed, name_of, operations_source
from dpdforge.hls.vitis.state import State, state_of


class Layer(NamedTuple):
    """Numbers of values: those it computes, those it is given, and those that are used later."""

    name: str
    computes: list[int]
    reads: list[int]
    exports: list[int]


def layers_of(netlist: Netlist, state: State, groups: Mapping[str, Sequence[int]]) -> list[Layer]:
    """Return a layer for each group of values that computes something, in order."""
    values = netlist.values
    stored = [r.source for r in state.registers if isinstance(r.source, Term)]
    wanted = {term.value for term in (*netlist.output, *stored)}
    layers = []
    for name, indices in reversed([*groups.items()]):
        if computes := [index for index in indices if is_computed(values[index])]:
            operands = {term.value for index in computes for term in terms(values[index].op)}
            reads = [i for i in operands - {*computes} if not isinstance(values[i].op, Constant)]
            layers.append(Layer(name, computes, sorted(reads), sorted(wanted & {*computes})))
            wanted.update(reads)
    return layers[::-1]


def lane_source(netlist: Netlist) -> str:
    state = state_of(netlist)

    def holder(index: int) -> tuple[str, str]:
        """The type and the name of the struct that holds a value."""
        if index < PORTS:
            return "Ports", "ports"
        if index in state.read_by:
            return "State", "past"
        return f"{netlist.values[index].layer}_results", f"from_{netlist.values[index].layer}"

    def locate(local: Container[int], index: int) -> str:
        value = netlist.values[index]
        if isinstance(value.op, Port):
            return f"ports.{value.op.name}"
        if index in state.read_by:
            return f"past.{state.registers[state.read_by[index]].name}"
        return name_of(value) if index in local else f"{holder(index)[1]}.{name_of(value)}"

    ports = bank_ports(netlist)
    members = {op: f"{p.name}.words[{n}]" for p in ports for n, op in enumerate(p.entries)}
    functions = []
    for layer in layers_of(netlist, state, netlist.layers):
        inner = Printer(netlist, partial(locate, {*layer.computes}), members)
        loads = any(isinstance(netlist.values[i].op, Coefficient) for i in layer.computes)
        functions.append(
            {
                "name": layer.name,
                "parameters": [*dict.fromkeys(map(holder, layer.reads))]
                + [("Banks", "banks")] * loads,
                "variables": inner.variables(layer.computes),
                "results": inner.variables(layer.exports),
            }
        )
    outer = Printer(netlist, partial(locate, ()))
    return render(
        "vitis/lane.cpp",
        operations=operations_source(netlist),
        functions=functions,
        control=bool(ports),
        following=[
            (name, outer.term(x) if isinstance(x, Term) else f"past.{state.registers[x].name}")
            for name, _, x in state.registers
        ],
        output=[outer.term(term) for term in netlist.output],
    )
