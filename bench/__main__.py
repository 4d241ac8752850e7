"""Time gpuspectral against its peers. Exits with 1 if one of its own answers is wrong, late or missing."""

import argparse
import os
import tempfile
import time
from pathlib import Path

import gpuspectral as gs
from bench import machine, plan, records, tables
from bench.runner import Settings, run_piece


def parse(arguments: list[str] | None) -> argparse.Namespace:
    parser = argparse.ArgumentParser("python -m bench", description=__doc__)
    parser.add_argument("--size", choices=plan.SIZES, default="quick")
    parser.add_argument("--device", choices=("auto", "cpu", "cuda"), default="auto")
    parser.add_argument("--piece", nargs="+", choices=plan.PIECES, help="by default, all that suit the other options")
    parser.add_argument("--graphs", type=Path, help="a folder of .npz graphs, for the 'real-' pieces")
    parser.add_argument("--match", default="", help="only cases with this text in 'JOB INPUT', as in 'fiedler road'")
    parser.add_argument("--out", type=Path, help="the folder to save the record in; bench/results is the project's")
    parser.add_argument("--inputs", type=Path, help="a folder that keeps generated inputs from one run to the next")
    parser.add_argument("--rehearse", action="store_true", help="run the CUDA branches on the simulator")
    options = parser.parse_args(arguments)
    if not machine.is_installed("pytest_benchmark"):
        parser.error("pytest-benchmark is not installed; install the 'bench' extra")
    if options.graphs and not any(options.graphs.glob("*.npz")):
        parser.error(f"there is no .npz file in {options.graphs}")
    if options.out and options.out.resolve() == records.RESULTS.resolve() and (options.rehearse or options.match):
        parser.error("bench/results takes neither a rehearsal nor part of a piece")
    if options.rehearse:
        os.environ[machine.REHEARSAL] = "1"
        options.device, options.size = "cuda", "tiny"
    machine.simulate_if_rehearsing()
    options.device = chosen_device(options.device, parser)
    suited = plan.suited_pieces(options.size, options.device, options.graphs)
    if unsuited := set(options.piece or ()) - set(suited):
        parser.error(
            f"{', '.join(unsuited)}: 'real-' needs --graphs; 'jet' and 'crossover' a GPU; 'scale' that and --size large"
        )
    options.piece = options.piece or suited
    return options


def chosen_device(request: str, parser: argparse.ArgumentParser) -> str:
    try:
        return gs.gallery.path(2, device="cpu" if request == "cpu" else "cuda").device.partition(":")[0]
    except gs.DeviceError as error:
        if request == "cuda":
            parser.error(str(error))
        return "cpu"


def main(arguments: list[str] | None = None) -> int:
    options, rows = parse(arguments), []
    description, graphs = machine.describe(options.device), str(options.graphs.resolve()) if options.graphs else ""
    with tempfile.TemporaryDirectory() as temporary:
        folder, scratch = (Path(given or temporary).resolve() for given in (options.out, options.inputs))
        for needed in (folder, scratch):
            needed.mkdir(parents=True, exist_ok=True)
        path = records.path_for(folder, options.device, machine.device_name(options.device))
        for piece in options.piece:
            start = time.perf_counter()
            settings = Settings(piece, options.size, options.device, str(path), str(scratch), graphs, options.match)
            rows.append(run_piece(settings, description))
            print(f"The piece '{piece}' took {time.perf_counter() - start:.0f} s.", flush=True)
    print(f"\n{description['hardware']}{' (a rehearsal: the times mean nothing)' * options.rehearse}\n")
    contests = [item for piece in rows for item in records.contests(piece).items()]
    print(tables.summary(contests))
    own = [row for _, contest in contests for row in contest.values() if row not in records.peers(contest)]
    return int(any(row["status"] not in ("right", "skipped") for row in own))


if __name__ == "__main__":
    raise SystemExit(main())
