"""The command line. A command's options are the keyword arguments of its Python function."""

import argparse
import atexit
import gc
import json
import logging
import sys
from collections.abc import Sequence
from contextlib import redirect_stdout, suppress

import dpdforge
from dpdforge.cli import adapting, designs, exploring, reporting, signals, studies, training
from dpdforge.model.errors import DpdforgeError

# Importing torch and compiling make millions, and by default a tenth of the time goes on them.
_OBJECTS_BETWEEN_COLLECTIONS = 200_000


def _parser() -> argparse.ArgumentParser:
    parser = argparse.ArgumentParser(prog="dpdforge", description=dpdforge.__doc__)
    commands = parser.add_subparsers(required=True, metavar="COMMAND")

    def command(name: str, function: str, summary: str) -> argparse.ArgumentParser:
        # An option that is left out takes the function's own default.
        added = commands.add_parser(
            name, help=summary, description=summary, argument_default=argparse.SUPPRESS
        )
        added.add_argument("--json", action="store_true", help="print one JSON object")
        added.set_defaults(function=function)
        return added

    for group in (adapting, designs, exploring, reporting, signals, studies, training):
        group.register(command)
    return parser


def main(argv: Sequence[str] | None = None) -> int:
    """Run one command. Returns 0 when done, 1 if a check or target failed, 2 on bad input."""
    arguments = vars(_parser().parse_args(argv))
    function, as_json = arguments.pop("function"), arguments.pop("json", False)
    gc.set_threshold(_OBJECTS_BETWEEN_COLLECTIONS)
    atexit.register(gc.freeze)  # Or Python would sweep them all once more before it exits.
    logger, progress = logging.getLogger("dpdforge"), logging.StreamHandler(sys.stderr)
    logger.addHandler(progress)
    logger.setLevel(logging.INFO)
    try:
        with redirect_stdout(sys.stderr):  # Whatever a library prints must not spoil the JSON.
            result = getattr(dpdforge, function)(**arguments)
    except (DpdforgeError, OSError) as error:
        print(f"dpdforge: {error}", file=sys.stderr)
        if as_json:
            print(json.dumps({"error": str(error)}))
        return error.status if isinstance(error, DpdforgeError) else 2
    except KeyboardInterrupt:
        return 130
    finally:
        logger.removeHandler(progress)
    with suppress(BrokenPipeError):  # As when `head` has read enough.
        print(json.dumps(result.figures) if as_json else result.summary, flush=True)
    return 0 if result.passed else 1
