"""The commands that follow an amplifier's drift."""

from dpdforge.cli._types import AddCommand

_FOLDER = "a design folder that was compiled with --reload"
_STEPS = "of training, for the twin and again for the coefficients (default: 2000)"


def register(command: AddCommand) -> None:
    parser = command("adapt", "adapt", "Make a coefficient image from a new capture.")
    add = parser.add_argument
    add("folder", metavar="DIR", help=_FOLDER)
    add("--data", required=True, metavar="CAPTURE", help="the amplifier's input and output now")
    add("--out", metavar="IMAGE", help="default: the next free number in DIR/adapted")
    add("--image", metavar="IMAGE", help="the one that is running (default: the trained one)")
    add("--steps", type=int, metavar="N", help=_STEPS)
    add("--seed", type=int, metavar="N", help="default: 0")
    add = parser.add_argument_group("for another recorder than the twin's").add_argument
    add("--reference", metavar="CAPTURE", help="one that it took before the drift")
    add("--full-scale", type=float, metavar="N", help="the input value that stands for 1.0")

    summary = "Run a design's RTL into a drifting amplifier, and adapt it as it streams."
    add = command("loop", "closed_loop", summary).add_argument
    add("folder", metavar="DIR", help=_FOLDER)
    add("--plot", metavar="FILE", help="of ACLR against time (default: DIR/sim/loop.png)")
    add("--rounds", type=int, metavar="N", help="of drift and adaptation (default: 3)")
    add("--drive", dest="drive_db", type=float, metavar="DB", help="in a round (default: 0.5)")
    add("--phase", dest="phase_deg", type=float, metavar="DEG", help="in a round (default: 5)")
    add("--noise", dest="noise_db", type=float, metavar="DB", help="in a capture (default: -50)")
    add("--twin", help="the amplifier (default: the design's own twin)")
    add("--steps", type=int, metavar="N", help=_STEPS)
    add("--simulator", choices=["verilator", "icarus"], help="default: verilator")
