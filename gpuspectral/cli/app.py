"""The commands, put together as one Typer application."""

import dataclasses
import functools
import inspect
from collections.abc import Callable
from typing import Annotated, Any

import typer

from gpuspectral import __version__
from gpuspectral.cli.commands.bisect import bisect
from gpuspectral.cli.commands.check import check
from gpuspectral.cli.commands.cluster import cluster
from gpuspectral.cli.commands.embed import embed
from gpuspectral.cli.commands.evaluate import evaluate
from gpuspectral.cli.commands.info import info
from gpuspectral.cli.commands.partition import partition
from gpuspectral.cli.commands.refine import refine
from gpuspectral.cli.commands.spectrum import spectrum

app = typer.Typer(
    add_completion=False,
    rich_markup_mode=None,
    context_settings={"help_option_names": ["-h", "--help"], "max_content_width": 110},
)


def _print_version(asked: bool) -> None:
    if asked:
        print(f"gpuspectral {__version__}", flush=True)
        raise typer.Exit


@app.callback()
def _overview(
    version: Annotated[
        bool, typer.Option("--version", callback=_print_version, is_eager=True, help="Show the version and exit.")
    ] = False,
) -> None:
    """Spectral partitioning of large graphs, on an NVIDIA GPU or on the CPU.

    \b
    Examples:
      gpuspectral bisect gallery:delaunay:100000
      gpuspectral partition mesh.graph -k 16 -o mesh.part
    """


def _spread_option_groups(command: Callable[..., None]) -> Callable[..., None]:
    """``command``, with each dataclass parameter replaced by its fields. Typer has no shared groups of options."""
    own = inspect.signature(command).parameters
    groups = {name: p.annotation for name, p in own.items() if dataclasses.is_dataclass(p.annotation)}
    members = {name: inspect.signature(group).parameters for name, group in groups.items()}  # type: ignore[arg-type]
    spread = [p.replace(kind=p.KEYWORD_ONLY) for name in own for p in members.get(name, {name: own[name]}).values()]

    @functools.wraps(command)
    def regroup_options(**values: Any) -> None:
        for name, fields in members.items():
            values[name] = own[name].annotation(**{field: values.pop(field) for field in fields})
        command(**values)

    regroup_options.__signature__ = inspect.Signature(spread)  # type: ignore[attr-defined]
    regroup_options.__annotations__ = {parameter.name: parameter.annotation for parameter in spread}
    return regroup_options


for _command in (info, spectrum, bisect, partition, refine, evaluate, cluster, embed, check):
    app.command()(_spread_option_groups(_command))
