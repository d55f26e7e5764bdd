"""The command that reruns the papers' experiments."""

from argparse import BooleanOptionalAction

from dpdforge.cli._types import AddCommand
from dpdforge.cli.exploring import add_job_options
from dpdforge.cli.signals import add_capture_options
from dpdforge.studies import NAMES


def register(command: AddCommand) -> None:
    study = command("study", "study", "Rerun one of the papers' experiments.")
    add = study.add_argument
    add("name", metavar="NAME", help=f"{', '.join(NAMES)}, or all")
    add("--out", required=True, metavar="DIR", help="for the table and the figure")
    add("--data", help="a public data set, or a capture (default: DPA_160MHz; ac_lstm: APA_200MHz)")
    add("--twin", help="train through this one (default: the data's shipped twin, or fit one)")
    add("--unseen-twin", metavar="TWIN", help="also score through this one (default: likewise)")
    add("--steps", type=int, metavar="N", help="of each training (default: 2000)")
    add("--seeds", type=int, metavar="N", help="trainings of each network (default: 3)")
    add("--hardware", action=BooleanOptionalAction, help="compile each (default: unless --quick)")
    add("--quick", action="store_true", help="only try it out: tiny networks, 4 steps, one seed")
    add_job_options(study)
    add_capture_options(study)
