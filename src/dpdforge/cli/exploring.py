"""The command that searches, and the options of every command that runs jobs."""

from argparse import ArgumentParser


def add_job_options(parser: ArgumentParser) -> None:
    add = parser.add_argument_group("where jobs run").add_argument
    add("--workers", type=int, metavar="N", help="local processes (default: one for each core)")
    add("--scheduler", metavar="ADDRESS", help="or a running Dask scheduler, as tcp://HOST:8786")
