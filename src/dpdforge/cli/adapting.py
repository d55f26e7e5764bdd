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
