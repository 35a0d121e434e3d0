"""`smartstart average`."""

from argparse import ArgumentParser, Namespace
from pathlib import Path
from typing import Any

from ..checkpoint_io import save_checkpoint
from ..errors import SmartStartError
from ..storage.checkpoints import average_checkpoints, find_best_checkpoints, find_last_checkpoints
from .common import create_subparser, parse_positive_int


def add_parser(subparsers: Any) -> ArgumentParser:
    parser = create_subparser(
        subparsers,
        "average",
        "average fairseq checkpoints",
        "Average the weights of the given checkpoints, or of the last or best ones in a directory "
        "that fairseq-train wrote. The result has no optimiser state.",
        "smartstart average checkpoints --last 5 --out average.pt",
    )
    parser.add_argument(
        "paths", nargs="+", type=Path, metavar="PATH", help="one directory, or checkpoint files"
    )
    selection = parser.add_mutually_exclusive_group()
    for flag, description in (("--last", "newest N"), ("--best", "N that validated best")):
        selection.add_argument(
            flag, type=parse_positive_int, metavar="N", help=f"the directory's {description}"
        )
    parser.add_argument(
        "--or-fewer", action="store_true", help="accept a directory with fewer than N"
    )
    parser.add_argument("--out", required=True, type=Path, metavar="FILE", help="a new file")
    return parser


def run_command(args: Namespace) -> None:
    if args.out.exists():
        raise SmartStartError(f"{args.out} already exists: choose another --out")
    paths = _select_checkpoints(args.paths, args.last, args.best, args.or_fewer)
    args.out.parent.mkdir(parents=True, exist_ok=True)
    save_checkpoint(average_checkpoints(paths), args.out)
    print(f"Wrote {args.out}, the average of {', '.join(map(str, paths))}")


def _select_checkpoints(
    paths: list[Path], last_count: int | None, best_count: int | None, allow_fewer: bool
) -> list[Path]:
    if not (count := last_count or best_count):
        if any(path.is_dir() for path in paths):
            raise SmartStartError("a directory requires --last N or --best N")
        return list(dict.fromkeys(paths))
    if len(paths) > 1 or not paths[0].is_dir():
        raise SmartStartError(
            f"--last and --best take one directory, not {' '.join(map(str, paths))}"
        )
    selected = (find_best_checkpoints if best_count else find_last_checkpoints)(paths[0], count)
    if len(selected) < (1 if allow_fewer else count):
        kind = "validated" if best_count else "distinct"
        hint = "; --or-fewer would accept that" if selected else ""
        raise SmartStartError(f"{paths[0]} holds only {len(selected)} {kind} checkpoint(s){hint}")
    return selected
