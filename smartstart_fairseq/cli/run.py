"""`smartstart run`."""

from argparse import ArgumentParser, Namespace
from pathlib import Path
from typing import Any

from .common import (
    add_user_directory_option,
    create_console,
    create_subparser,
    format_settings_help,
    import_user_directory,
    parse_name_list,
    parse_positive_int,
)


def _format_recipe_list() -> str:
    from ..recipes.loader import list_shipped_recipes, read_recipe_document

    recipes = list_shipped_recipes().items()
    lines = [f"  {name:<26}{read_recipe_document(path)['title']}" for name, path in recipes]
    return "\n".join(["recipes:", *lines])


def add_parser(subparsers: Any) -> ArgumentParser:
    parser = create_subparser(
        subparsers,
        "run",
        "run a recipe, from its corpora to its report",
        "Fetch and prepare a recipe's corpora, train and decode each of its systems, and write a "
        "report. Finished steps are cached, so the same command resumes an interrupted run. A "
        "setting applies to every system, or to one if it is written as SYSTEM.key=value. The "
        "recipe's own settings replace the defaults below.",
        "smartstart run iwslt14 --systems transformer,soft size=small max_updates=500",
        usage="%(prog)s RECIPE [options] [key=value ...]",
        epilog=format_settings_help(),
    )
    # Reading the recipes takes time, so it happens only when this help is printed.
    format_help = parser.format_help
    vars(parser)["format_help"] = lambda: f"{format_help()}\n{_format_recipe_list()}\n"
    parser.add_argument(
        "recipe", type=Path, metavar="RECIPE", help="a YAML file, or a name from the list below"
    )
    parser.add_argument(
        "--data-dir",
        type=Path,
        metavar="DIR",
        help="a local copy of the corpora (default: they are downloaded)",
    )
    parser.add_argument(
        "--out", type=Path, metavar="DIR", help="the run directory (default: runs/RECIPE)"
    )
    parser.add_argument(
        "--systems", type=parse_name_list, metavar="A,B", help="the systems to run (default: all)"
    )
    parser.add_argument("--seeds", metavar="1,2", help="the random seeds (default: the recipe's)")
    modes = parser.add_mutually_exclusive_group()
    modes.add_argument("--dry-run", action="store_true", help="only print fairseq's commands")
    modes.add_argument(
        "--prepare", action="store_true", help="prepare the data, then print fairseq's commands"
    )
    parser.add_argument(
        "--devices",
        type=parse_positive_int,
        metavar="N",
        help="print commands for N GPUs, or N CPU ranks with device=cpu (default: this machine)",
    )
    add_user_directory_option(parser)
    return parser


def run_command(args: Namespace) -> None:
    from ..recipes.loader import load_experiment
    from ..recipes.pipeline import build_script, run_recipe
    from ..recipes.run_directory import RunDirectory

    prints_commands = args.dry_run or args.prepare
    if args.devices and not prints_commands:
        args.parser.error("--devices requires --dry-run or --prepare; to train, set ranks=N")
    import_user_directory(args.user_dir)
    seeds = [f"seeds={args.seeds}"] if args.seeds else []
    experiment = load_experiment(args.recipe, [*args.settings, *seeds])
    names = experiment.select_systems(args.systems)
    path = args.out or Path("runs", experiment.path.stem)
    run = RunDirectory(experiment, path, args.data_dir, create_console(stderr=prints_commands))
    if prints_commands:
        print(build_script(run, names, args.prepare, args.devices), end="")
    else:
        run_recipe(run, names)
