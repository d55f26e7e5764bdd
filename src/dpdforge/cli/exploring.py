"""The command that searches, and the options of every command that runs jobs."""

from argparse import ArgumentParser

from dpdforge.cli._types import AddCommand
from dpdforge.cli.signals import add_capture_options


def register(command: AddCommand) -> None:
    explore = command(
        "explore", "explore", "Search for the designs with the best ACLR for their size."
    )
    add = explore.add_argument
    add("--data", required=True, help="a public data set, or the path of a capture")
    add("--out", required=True, metavar="DIR", help="for the front, its plot and the design")
    add(
        "--aclr",
        dest="aclr_dbc",
        type=float,
        metavar="DBC",
        help="write the cheapest that meets it",
    )
    add("--clock", dest="clock_hz", type=float, metavar="HZ", help="as for `dpdforge hls`")
    add("--part", help="as for `dpdforge hls`")

    add = explore.add_argument_group("the search").add_argument
    add("--trials", type=int, metavar="N", help="designs to try (default: 48)")
    add("--steps", type=int, metavar="N", help="for each network and twin (default: 8000)")
    add("--seed", type=int, metavar="N", help="default: 0")
    add("--batch", type=int, metavar="N", help="designs that are tried at once (default: 8)")
    add(
        "--architecture",
        action="append",
        metavar="ARCH",
        help="may be repeated (default: mp, gmp, qgru and ea_ccf_attgru)",
    )
    add("--start", action="append", metavar="MODEL", help="also try this one; may be repeated")

    add = explore.add_argument_group("twins").add_argument
    add("--twin", action="append", help="train and score through this one; may be repeated")
    add("--unseen-twin", metavar="TWIN", help="report the score through this one too")
    add("--fit-twins", type=int, metavar="N", help="with no --twin; one is held out (default: 7)")
    add_job_options(explore)
    add_capture_options(explore)


def add_job_options(parser: ArgumentParser) -> None:
    add = parser.add_argument_group("where jobs run").add_argument
    add("--workers", type=int, metavar="N", help="local processes (default: one for each core)")
    add("--scheduler", metavar="ADDRESS", help="or a running Dask scheduler, as tcp://HOST:8786")
