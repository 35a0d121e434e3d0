"""Argument types, help formatting and standard streams for the subcommands."""

import argparse
import io
import sys
import textwrap
from collections.abc import Iterator
from pathlib import Path
from typing import Any, cast

from fairseq.utils import import_user_module
from rich.console import Console

from ..config.settings import Settings
from ..errors import SmartStartError
from ..text.line_reader import read_blocks

STDIN_NAME = "standard input"
TARGET_LANGUAGE_HELP = "the target language; required if the model has several"
_HELP_WIDTH = 100


def create_subparser(
    subparsers: Any, name: str, summary: str, description: str, example: str, **options: Any
) -> argparse.ArgumentParser:
    """`summary` is for the list of commands, and the other texts for the command's own help."""
    return subparsers.add_parser(
        name,
        help=summary,
        description=f"{textwrap.fill(description, _HELP_WIDTH)}\n\nexample:\n  {example}",
        formatter_class=argparse.RawDescriptionHelpFormatter,
        **options,
    )


def add_user_directory_option(parser: argparse.ArgumentParser) -> None:
    """It is an option and not a setting, so that a recipe cannot run code."""
    parser.add_argument(
        "--user-dir",
        type=Path,
        metavar="DIR",
        help="a Python package of yours to import, which registers start weightings",
    )


def import_user_directory(directory: Path | None) -> None:
    if directory is None:
        return
    if not (directory / "__init__.py").is_file():
        raise SmartStartError(f"--user-dir must be a directory with __init__.py, not {directory}")
    try:
        import_user_module(argparse.Namespace(user_dir=str(directory)))
    except ImportError as error:
        raise SmartStartError(f"cannot import --user-dir {directory}: {error}") from None


def format_settings_help() -> str:
    return f"settings, written as key=value:\n{Settings.format_help()}"


def parse_name_list(text: str) -> list[str]:
    return text.split(",")


def parse_positive_int(text: str) -> int:
    if not text.isdecimal() or int(text) < 1:
        raise argparse.ArgumentTypeError(f"{text!r} is not a whole number above 0")
    return int(text)


def create_console(stderr: bool = False) -> Console:
    """A console that prints users' text literally."""
    return Console(markup=False, emoji=False, highlight=False, soft_wrap=True, stderr=stderr)


def read_stdin_blocks() -> Iterator[list[str]]:
    return read_blocks(cast(io.BufferedIOBase, sys.stdin.buffer), STDIN_NAME)
