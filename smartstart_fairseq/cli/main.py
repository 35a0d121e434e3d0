"""The entry point: parsing arguments, and reporting errors without a traceback."""

import argparse
import io
import os
import signal
import sys
from collections.abc import Sequence
from typing import NoReturn, cast

from .. import __version__
from ..errors import SmartStartError
from ..patches.memory import tune_memory_use
from . import analyze, average, demo, export, run, score, train, translate

# Each has `add_parser(subparsers)` and `run_command(args)`, which imports what only it needs.
_SUBCOMMANDS = (demo, train, translate, run, score, average, analyze, export)
_COMMANDS_WITH_SETTINGS = ("train", "run")
_ARGUMENT_HINTS = {
    **dict.fromkeys(_COMMANDS_WITH_SETTINGS, " (settings are written like max_updates=100)"),
    "translate": translate.INPUT_HINT,
}


class _Parser(argparse.ArgumentParser):
    def error(self, message: str) -> NoReturn:
        self.exit(2, f"error: {message}; see {self.prog} --help\n")


def _dispatch_command(argv: Sequence[str] | None) -> None:
    parser = _Parser(
        prog="smartstart",
        description="Translation that need not start at the first word.",
        epilog="`smartstart COMMAND --help` describes a command. `smartstart demo` needs no data.",
    )
    parser.add_argument("--version", action="version", version=__version__)
    subparsers = parser.add_subparsers(dest="command", required=True, metavar="COMMAND")
    for module in _SUBCOMMANDS:
        subparser = module.add_parser(subparsers)
        subparser.set_defaults(run_command=module.run_command, parser=subparser)
    args, settings = parser.parse_known_args(argv)  # settings may come between the options
    args.settings = settings
    for argument in settings:
        if args.command not in _COMMANDS_WITH_SETTINGS or argument.startswith("-"):
            hint = _ARGUMENT_HINTS.get(args.command, "")
            args.parser.error(f"unrecognised argument {argument}{hint}")
    tune_memory_use()
    args.run_command(args)


def main(argv: Sequence[str] | None = None) -> int:
    """Run `smartstart` with `argv`, or with the process's arguments. Returns the exit code."""
    # Unwind on SIGTERM as on Ctrl-C, so that the training worker is stopped too.
    signal.signal(signal.SIGTERM, lambda number, _frame: sys.exit(128 + number))
    cast(io.TextIOWrapper, sys.stdout).reconfigure(errors="backslashreplace")  # for any locale
    try:
        _dispatch_command(argv)
    except BrokenPipeError:  # as after `| head`; Python would flush the closed pipe again at exit
        os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())
        return 128 + signal.SIGPIPE
    except (SmartStartError, OSError) as error:
        print(f"error: {error}", file=sys.stderr)
        return 1
    except KeyboardInterrupt:
        return 128 + signal.SIGINT
    return 0
