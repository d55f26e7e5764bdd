"""The integer graph as JSON: one line for each value, which names its operands."""

import json
from collections.abc import Sequence
from pathlib import Path
from typing import Any, get_args

from dpdforge.hls.netlist import PORT_VALUES, Netlist, Op, Probe, Range, Table, Term, Value

_OPS = {kind.__name__: kind for kind in get_args(Op)}


def _named(field: Any, values: Sequence[Value]) -> Any:
    return [values[field.value].name, field.shift] if isinstance(field, Term) else field


def _plain(v: Value, values: Sequence[Value]) -> dict[str, Any]:
    fields = {key: _named(field, values) for key, field in vars(v.op).items()}
    return {"value": v.name, "layer": v.layer, "range": v.range, "op": type(v.op).__name__} | fields


def save_netlist(netlist: Netlist, path: Path) -> None:
    values = netlist.values
    lists: dict[str, list[Any]] = {
        "output": [_named(term, values) for term in netlist.output],
        "values": [_plain(value, values) for value in values],
        "tables": [table._asdict() for table in netlist.tables],
        "probes": [{**p._asdict(), "term": _named(p.term, values)} for p in netlist.probes],
    }
    parts = [f'"lookahead": {netlist.lookahead}', f'"history": {netlist.history}']
    parts += (f'"{key}": [\n' + ",\n".join(map(json.dumps, x)) + "\n]" for key, x in lists.items())
    path.write_text("{\n" + ",\n".join(parts) + "\n}\n")


def load_netlist(path: Path) -> Netlist:
    saved = json.loads(path.read_text())
    if all(
        value["value"] != "sample_bank" for value in saved["values"]
    ):  # Version 0.1.0 had no bank port.
        saved["values"].insert(len(PORT_VALUES) - 1, _plain(PORT_VALUES[-1], PORT_VALUES))
    number = {value["value"]: index for index, value in enumerate(saved["values"])}

    def term(field: Any) -> Any:
        return Term(number[field[0]], field[1]) if isinstance(field, list) else field

    def read(value: str, layer: str, range: list[int], op: str, **fields: Any) -> Value:
        operation = _OPS[op](**{key: term(field) for key, field in fields.items()})
        return Value(operation, Range(*range), value, layer)

    return Netlist(
        tuple(read(**fields) for fields in saved["values"]),
        tuple(Table(**{**t, "entries": tuple(t["entries"])}) for t in saved["tables"]),
        (term(saved["output"][0]), term(saved["output"][1])),
        saved["lookahead"],
        saved["history"],
        tuple(Probe(**{**probe, "term": term(probe["term"])}) for probe in saved["probes"]),
    )
