"""A baseline: one whole step of a lane as alkaid's own Verilog, with its state fed back.

The step is an integer graph of dpdforge's, with its adders, word lengths and tables, and the
output is that of one unbroken stream. It has no pipeline: around a loop, registers only add delay.
"""

import subprocess
from pathlib import Path

import numpy as np
from alkaid.codegen import RTLModel
from alkaid.trace import FVariable, HWConfig, trace

from dpdforge.hls import netlist as n
from dpdforge.hls.golden import golden
from dpdforge.hls.plan import StreamPlan
from dpdforge.reports import yosys
from dpdforge.sim.tools import icarus

TOP = "whole_step"
_HARDWARE = HWConfig(1, 1, -1)


def _narrowed(x, span):
    return x.quantize(int(span.signed), span.bits - span.signed, 0)


def _trace(netlist):
    """Return alkaid's logic from the ports and delayed values to the output and those to delay."""
    values, inputs = [], []

    def read(term):
        x = values[term.value] * 2.0**term.shift
        return _narrowed(x, netlist.range_of(term)) if term.shift < 0 else x

    def by_sign(test, if_negative, otherwise):
        return read(test).is_negative().msb_mux(if_negative, otherwise)

    for value in netlist.values:
        match op := value.op:
            case n.Port() | n.Delay():
                low = -(value.range.signed << value.range.bits - 1)
                x = FVariable(low, low + 2.0**value.range.bits - 1, 1.0, hwconf=_HARDWARE)
                inputs.append(x)
            case n.Constant():
                x = FVariable.from_const(op.number, _HARDWARE)
            case n.Wire():
                x = read(op.x)
            case n.Add():
                x = read(op.a) - read(op.b) if op.subtract else read(op.a) + read(op.b)
            case n.Multiply():
                x = read(op.a) * read(op.b) + (read(op.addend) if op.addend else 0)
            case n.Clamp():
                x, span = read(op.x), netlist.range_of(op.x)
                x = x.max_of(op.low) if span.low < op.low else x
                x = x.min_of(op.high) if span.high > op.high else x
            case n.Low():
                x = read(op.x).quantize(0, op.bits, 0)
            case n.Mirror():
                x = by_sign(op.test, read(op.x) ^ op.mask, read(op.x))
            case n.Select():
                x = by_sign(op.test, read(op.b), read(op.a))
            case n.Lookup():
                x, entries = read(op.x), netlist.tables[op.table].entries
                at = np.arange(x.low, x.high + 1, x.step).astype(int)
                x = x.lookup(np.take(entries, at, mode="clip").astype(float))
        values.append(_narrowed(x, value.range))
    delays = [value.op for value in netlist.values if isinstance(value.op, n.Delay)]
    outputs = [read(term) for term in (*netlist.output, *(delay.x for delay in delays))]
    return trace(inputs, outputs, keep_dead_inputs=True)


def _fields(kifs):
    """Yield (lowest bit, width, signed, zero bits below) of each word in one of alkaid's buses."""
    low = 0
    for signed, whole, fraction in kifs.T.tolist():
        width = signed + whole + fraction
        yield low, width, signed, -fraction
        low += width


def _result(low, width, signed, zeros):
    sign = f"result[{low + width - 1}]" if signed else "1'b0"
    return f"$signed({{{sign}, result[{low} +: {width}]}}) <<< {zeros}" if width else "0"


def _wrapper(netlist, logic):
    inputs, outputs = list(_fields(logic.inp_kifs)), list(_fields(logic.out_kifs))
    results = [_result(*field) for field in outputs]
    last_step = netlist.range_of(n.STEP).high
    lines = [
        f"module {TOP} (input clk, input [15:0] in_i, in_q, output reg [15:0] out_i, out_q);",
        "reg [15:0] i = 0, q = 0;",
        f"reg signed [{last_step.bit_length() + 1}:0] step = -1;",
        f"wire [{sum(field[1] for field in inputs) - 1}:0] given;",
        f"wire [{sum(field[1] for field in outputs) - 1}:0] result;",
        "step logic_of_step (given, result);",
        "always @(posedge clk) begin i <= in_i; q <= in_q; end",
        f"always @(posedge clk) if (step != {last_step}) step <= step + 1;",
        f"always @(posedge clk) begin out_i <= {results[0]}; out_q <= {results[1]}; end",
    ]
    sources = ["i", "q", "1'b0", "step", "1'b0"]
    delays = [value for value in netlist.values if isinstance(value.op, n.Delay)]
    for index, (delay, source) in enumerate(zip(delays, results[2:], strict=True)):
        for step in range(delay.op.steps):
            lines.append(f"reg [{delay.range.bits - 1}:0] past{index}_{step} = 0;")
            lines.append(f"always @(posedge clk) past{index}_{step} <= {source};")
            source = f"past{index}_{step}"
        sources.append(source)
    lines += [
        f"assign given[{low} +: {width}] = {source} >> {zeros};"
        for source, (low, width, _, zeros) in zip(sources, inputs, strict=True)
        if width
    ]
    return "\n".join([*lines, "endmodule\n"])


def write(netlist, folder: Path) -> Path:
    """Write the baseline as one file, flattened so that Yosys can optimise across its adders."""
    logic = _trace(netlist)
    # Yosys has no three-input adder, so it would only take fused ones apart again.
    RTLModel(logic, folder / "alkaid", "step", ternary_fuse=False).write()
    (folder / "alkaid/src/top.v").write_text(_wrapper(netlist, logic))
    script = ["read_verilog -defer design.v", f"hierarchy -top {TOP}", "proc", "flatten"]
    with yosys.workspace(sorted((folder / "alkaid/src").rglob("*.v"))) as scratch:
        yosys.run(scratch, [*script, "opt_clean -purge", "write_verilog -noattr flat.v"])
        (folder / "whole_step.v").write_bytes((scratch / "flat.v").read_bytes())
    return folder / "whole_step.v"


def is_exact(netlist, verilog: Path, words) -> bool:
    """Simulate the baseline, and compare it with the golden model on one unbroken stream."""
    steps = "".join(
        f'i = {i}; q = {q}; #1 clk = 1; #1 clk = 0; $display("%0d %0d", out_i, out_q);\n'
        for i, q in words
    )
    bench, program = verilog.with_name("bench.v"), verilog.with_name("bench.vvp")
    bench.write_text(
        "module bench; reg clk = 0; reg [15:0] i, q; wire signed [15:0] out_i, out_q;\n"
        f"{TOP} dut (.clk(clk), .in_i(i), .in_q(q), .out_i(out_i), .out_q(out_q));\n"
        f"initial begin\n{steps}end endmodule\n"
    )
    subprocess.run([icarus(), "-o", program, bench, verilog], check=True)
    lines = subprocess.check_output([icarus().with_name("vvp"), program], text=True).splitlines()
    plan = StreamPlan(1, 1, None, 0, netlist.history, netlist.lookahead)
    expected = [f"{i} {q}" for i, q in golden(netlist, plan, words)]
    return lines[1 + netlist.lookahead :] == expected[: -1 - netlist.lookahead]
