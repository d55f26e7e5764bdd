"""The commands that make, apply and check designs."""

from dpdforge.cli._types import AddCommand
from dpdforge.cli.signals import add_capture_options

_MODEL = "a shipped model's name, a checkpoint, or file.py:name"
_IMAGE = "a design's coefficients, from `dpdforge adapt` (default: the trained ones)"


def word_length(text: str) -> tuple[str, int]:
    node, _, bits = text.rpartition("=")
    return node or "all", int(bits)


def _register_hls(command: AddCommand) -> None:
    parser = command("hls", "compile", "Compile a model to Vitis HLS C++ and Verilog.")
    add = parser.add_argument
    add("model", metavar="MODEL", help=_MODEL)
    add("--out", required=True, metavar="DIR", help="the design folder")
    add("--rate", dest="sample_rate_hz", type=float, metavar="HZ", help="default: the model's own")
    add("--clock", dest="clock_hz", type=float, metavar="HZ", help="default: 400e6")
    add("--part", help="default: xczu48dr-ffvg1517-2-e")
    add("--twin", help="the amplifier model to measure losses through")
    add("--data", help="a public data set or a capture, to calibrate on")
    add("--backend", choices=["vitis", "hls4ml"], help="the kind of C++; default: vitis")
    add(
        "--reload",
        choices=["none", "head", "all"],
        help="what AXI4-Lite can change: the output layer, or every weight; default: none",
    )
    add("--channels", type=int, metavar="N", help="antennas that share the lanes, each at --rate")
    add(
        "--converter-beat",
        type=int,
        metavar="N",
        help="samples in each beat of the RF-DAC wrapper; default: the fewest that --clock allows",
    )

    add = parser.add_argument_group("error budget").add_argument
    add("--aclr-loss", dest="aclr_loss_db", type=float, metavar="DB", help="default: 0.5")
    add("--nmse-loss", dest="nmse_loss_db", type=float, metavar="DB", help="default: 1")
    add("--error", dest="error_db", type=float, metavar="DB", help="default with no twin: -70")

    add = parser.add_argument_group("choices by hand").add_argument
    add("--lanes", type=int, metavar="N", help="more lanes allow shorter blocks, and less latency")
    add("--block", type=int, metavar="SAMPLES")
    add("--warmup", type=int, metavar="SAMPLES")
    add(
        "--frac-bits",
        type=word_length,
        action="append",
        metavar="[NODE=]BITS",
        help="fraction bits of one node, or of all; may be repeated",
    )
    for resource in ("lut", "dsp", "bram36"):
        add(f"--max-{resource}", type=int, metavar="N", help=f"cap on {resource.upper()}s")


def register(command: AddCommand) -> None:
    _register_hls(command)

    add = command("sim", "simulate", "Check a design's C++ and RTL, and measure them.").add_argument
    add("folder", metavar="DIR", help="the design folder")
    add(
        "--samples",
        type=int,
        metavar="N",
        help="the first N of the test split, which --radio repeats",
    )
    add("--waves", action="store_true", help="write DIR/sim/waves.vcd for a short run")
    add("--radio", action="store_true", help="check the RF-DAC wrapper instead, on 2**20 samples")
    add("--simulator", choices=["verilator", "icarus"], help="default: verilator")

    add = command("run", "run", "Apply a model or a design to a signal.").add_argument
    add("model", metavar="MODEL|DIR", help=f"a design folder, {_MODEL}")
    add("source", metavar="IN", help="the signal")
    add("out", metavar="OUT", help="where to write the result")
    add("--full-scale", type=float, metavar="N", help="the count that stands for 1.0 in IN")
    add("--image", help=_IMAGE)

    parser = command("eval", "evaluate", "Score a model or a design: NMSE, ACLR and EVM.")
    parser.add_argument("model", metavar="MODEL|DIR", help=f"a design folder, {_MODEL}")
    parser.add_argument("--twin", help="the amplifier model to score through")
    parser.add_argument("--image", help=_IMAGE)
    parser.add_argument("--data", help="a public data set or a capture")
    add_capture_options(parser)
