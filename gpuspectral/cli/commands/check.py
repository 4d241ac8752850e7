"""``gpuspectral check``."""

import platform
from typing import Annotated

from typer import Exit, Option

import gpuspectral as gs
from gpuspectral.cli.terminal import display_progress, format_number, print_json, print_summary
from gpuspectral.results import Progress


def check(
    device: Annotated[str, Option(metavar="NAME", help="auto, cpu, cuda or cuda:N.")] = "auto",
    vertices: Annotated[int, Option(min=200, metavar="N", help="The size of the generated inputs.")] = 100_000,
    json: Annotated[bool, Option("--json", help="Print one JSON object in place of the summary.")] = False,
) -> None:
    """Run each main call on the GPU and the CPU, and compare them.

    The exit status is 1 if they disagree, or if the GPU fails. Compiled code is kept, so later runs start sooner.
    On a machine with no GPU, only the CPU runs.

    \b
    Examples:
      gpuspectral check --vertices 1000
      gpuspectral check --device cuda
    """
    import dataclasses

    from gpuspectral.backends import detection
    from gpuspectral.backends.devices import CPU
    from gpuspectral.backends.dispatch import choose_device
    from gpuspectral.cli.comparison import compare, make_trials

    if device == "auto":
        device = "cpu" if detection.absence() else "cuda"
    target = choose_device(device, CPU, 0)
    versions = _list_versions(target.index)
    with display_progress() as show:
        calls, found = make_trials(vertices), {}
        for position, (name, trial) in enumerate(calls.items()):
            show(Progress(name, position / len(calls)))
            found[name] = compare(trial, None if target == CPU else str(target))
    failed = [name for name, comparison in found.items() if comparison.fault]
    verdict = "the CPU ran every call; no GPU was checked" if target == CPU else f"{target} agrees with the CPU"
    verdict = f"FAILED on {target}: {', '.join(failed)}" if failed else verdict
    if json:
        results = {name: dataclasses.asdict(comparison) for name, comparison in found.items()}
        print_json({"versions": versions, "device": str(target), "calls": results, "passed": not failed})
    else:
        rows = {}
        for name, comparison in found.items():
            rows[name] = f"cpu {comparison.cpu_seconds:.3f} s"
            if comparison.gpu_seconds is not None:
                rows[name] += f", gpu {comparison.gpu_seconds:.3f} s (first call {comparison.first_gpu_seconds:.1f} s)"
            rows[name] += f"; {comparison.fault or f'{calls[name].figure} {format_number(comparison.cpu_figure)}'}"
        print_summary(versions | rows | {"verdict": verdict})
    if failed:
        raise Exit(1)


def _list_versions(index: int | None) -> dict[str, str]:
    from importlib.metadata import version

    versions = {"gpuspectral": gs.__version__, "python": platform.python_version()}
    versions |= {name: version(name) for name in ("numpy", "scipy", "numba")}
    if index is not None:
        from gpuspectral.backends.cuda import runtime

        versions |= runtime.list_versions() | {"gpu": runtime.describe(index)}
    return versions
