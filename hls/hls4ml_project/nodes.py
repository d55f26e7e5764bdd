"""One time step of the integer graph, as the list of layers that hls4ml builds a model from."""

from collections.abc import Iterable, Sequence
from typing import Any, NamedTuple

from hls4ml.model.types import Source

from dpdforge.hls.hls4ml_project.stock import as_stock, matrices_apart
from dpdforge.hls.netlist import BANK, Netlist, Range, Term
from dpdforge.hls.render import render
from dpdforge.hls.vitis.layers import Layer, layers_of
from dpdforge.hls.vitis.printer import Printer, name_of, operations_source
from dpdforge.hls.vitis.state import state_of


class Tensor(NamedTuple):
    name: str
    type: str
    size: int


class _Element(NamedTuple):
    tensor: Tensor
    position: int


def _type_for(spans: Iterable[Range]) -> str:
    """Signed and of three bits or more: hls4ml takes narrower types as binary or ternary codes."""
    return f"ap_int<{max(3, *(span.signed_bits for span in spans))}>"


class Nodes:
    """`layers` and `precisions` are in hls4ml's form. Every type is set, so none is inferred."""

    def __init__(self, netlist: Netlist) -> None:
        self.layers: list[dict[str, Any]] = []
        self.precisions: dict[str, dict[str, str]] = {}
        self._netlist = netlist
        self._operations = operations_source(netlist)
        self._where: dict[int, _Element] = {}

        state = state_of(netlist)
        given = range(BANK.value)  # hls4ml's weights are constants, so there are no banks.
        ports = self._input("ports", [netlist.values[index].range for index in given])
        self._place(given, ports)
        self.inputs = [ports]
        if state.registers:
            past = self._input("past", [register.range for register in state.registers])
            self._where |= {index: _Element(past, n) for index, n in state.read_by.items()}
            self.inputs.append(past)
        for layer in layers_of(netlist, state, matrices_apart(netlist)):
            self._place(layer.exports, self._layer(layer))
        self.outputs = [self._exact("sample", netlist.output)]
        if state.registers:
            sources = (register.source for register in state.registers)
            following = [x if isinstance(x, Term) else _Element(past, x) for x in sources]
            self.outputs.append(self._exact("next", following, past.type))

    def _place(self, indices: Iterable[int], tensor: Tensor) -> None:
        self._where |= {index: _Element(tensor, n) for n, index in enumerate(indices)}

    def _append(self, result: Tensor, inputs: Iterable[Tensor], **attributes: object) -> Tensor:
        self.layers.append({"name": result.name, "inputs": [x.name for x in inputs], **attributes})
        self.precisions[result.name] = {"result": result.type}
        return result

    def _input(self, name: str, spans: Sequence[Range]) -> Tensor:
        tensor = Tensor(name, _type_for(spans), len(spans))
        return self._append(tensor, [], class_name="InputLayer", input_shape=[tensor.size])

    def _layer(self, layer: Layer) -> Tensor:
        results = [Term(index) for index in layer.exports]
        if (stock := as_stock(self._netlist, layer)) is None:
            return self._exact(f"{layer.name}_exact", results, computes=layer.computes)
        inputs = [
            self._gather(f"{layer.name}_operand{n}", operands)
            for n, operands in enumerate(stock.operands)
        ]
        name = f"{layer.name}_{stock.attributes['class_name']}".lower()
        result = Tensor(name, _type_for(map(self._netlist.range_of, results)), len(results))
        self._append(result, inputs, **stock.attributes)
        if stock.attributes["class_name"] == "Dense":
            # A partial sum may wrap, harmlessly: two's complement is exact if the total fits.
            self.precisions[name]["accum"] = result.type
            for role in ("weight", "bias"):
                data = self.layers[-1][f"{role}_data"]
                self.precisions[name][role] = _type_for([Range(int(data.min()), int(data.max()))])
        if stock.addends:
            inputs = [result, self._gather(f"{layer.name}_addends", stock.addends)]
            total = result._replace(name=f"{layer.name}_merge")
            return self._append(total, inputs, class_name="Merge", op="add")
        return result

    def _gather(self, name: str, operands: Sequence[Term | None]) -> Tensor:
        """Return a tensor of `operands`: an existing one, if it holds just those, in order."""
        held = [self._where.get(x.value) if x and not x.shift else None for x in operands]
        if (first := held[0]) and held == [(first.tensor, n) for n in range(first.tensor.size)]:
            return first.tensor
        return self._exact(name, operands)

    def _exact(
        self,
        name: str,
        results: Sequence[Term | _Element | None],
        result_type: str = "",
        computes: Sequence[int] = (),
    ) -> Tensor:
        """Add a layer of our own, which works out `computes` and returns `results`; None is 0."""
        inputs: dict[Tensor, None] = {}

        def read(element: _Element) -> str:
            inputs[element.tensor] = None
            return f"from_{element.tensor.name}[{element.position}]"

        def locate(index: int) -> str:
            earlier = self._where.get(index)
            return read(earlier) if earlier else name_of(self._netlist.values[index])

        printer = Printer(self._netlist, locate)
        variables = printer.variables(computes)
        printed = [
            printer.term(x) if isinstance(x, Term) else read(x) if x else "0" for x in results
        ]
        spans = (self._netlist.range_of(x) for x in results if isinstance(x, Term))
        result = Tensor(name, result_type or _type_for(spans), len(results))
        parameters = [*inputs] or self.inputs[:1]  # hls4ml has no layer without an input.
        code = render(
            "hls4ml/layer",
            operations=self._operations,
            parameters=parameters,
            variables=variables,
            result=result,
            results=printed,
        )
        self._operations = ""  # The first layer carries them for all.
        return self._append(
            result, parameters, class_name="ExactIntegers", n_out=result.size, code=Source(code)
        )
