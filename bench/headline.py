"""The README's few figures: each job beside the tool that a reader is likely to use for it now."""

import statistics
from typing import NamedTuple

from bench import records, tables
from bench.contest import OURS
from bench.jobs import JOBS


class Comparison(NamedTuple):
    title: str
    jobs: tuple[str, ...]
    tool: str
    peers: tuple[str, ...]  # The tool stands for the fastest right peer whose name starts with one of these.


COMPARISONS = (
    Comparison("Balanced parts", ("partition",), "METIS", ("METIS",)),
    Comparison("Balanced parts", ("jet",), "Jet", ("Jet",)),
    Comparison("Parts with 2 to 5 loads", ("2 loads", "3 loads", "5 loads"), "METIS", ("gpmetis",)),
    Comparison("Fiedler vector", ("fiedler",), "SciPy or PyAMG", ("ARPACK", "Shift-invert", "PyAMG")),
    Comparison("Fiedler vector", ("fiedler",), "CuPy, RAFT or torch", ("CuPy", "RAFT", "torch")),
    Comparison("64 eigenvectors", ("eigenpairs",), "CuPy, RAFT or torch", ("CuPy", "RAFT", "torch")),
    Comparison("Spectral clusters", ("points", "cluster"), "scikit-learn", ("scikit-learn",)),
    Comparison("Communities, by modularity", ("modularity",), "Leiden in igraph", ("igraph",)),
    Comparison("Clusters, choosing `k`", ("no k",), "Leiden in igraph", ("igraph",)),
)


def select_tool_rows(comparison: Comparison, results_by_job: dict[str, list[dict]]) -> list[dict[str, dict]]:
    """For each input, the rows of gpuspectral and of the tool's peers, by name."""
    return [
        {name: row for name, row in rows.items() if name == OURS or name.startswith(comparison.peers)}
        for job in comparison.jobs
        for rows in results_by_job.get(job, ())
    ]


def table(results_by_job: dict[str, list[dict]]) -> str:
    """The headline table of one record. Inputs on which every peer timed out get a line of their own."""
    lines = []
    for comparison in COMPARISONS:
        results = select_tool_rows(comparison, results_by_job)
        if pairs := [(rows[OURS], records.fastest_peer(rows)) for rows in results if tables.speedup(rows)]:
            speedups = [peer["seconds"] / own["seconds"] for own, peer in pairs]
            cut = ""
            if JOBS[comparison.jobs[0]].score == "cut":
                cut = _describe([own["scores"][0] / peer["scores"][0] for own, peer in pairs], "")
            lines.append([comparison.title, comparison.tool, str(len(pairs)), _describe(speedups, "x"), cut])
        if bounds := [bound for bound in map(tables.compute_speedup_bound, results) if bound]:
            tool = f"{comparison.tool}, timed out"
            lines.append([comparison.title, tool, str(len(bounds)), tables.format_bound(min(bounds)), ""])
    return tables.markdown(["Job", "Beside", "Inputs", "Speed-up", "Our cut over theirs"], lines)


def _describe(ratios: list[float], unit: str) -> str:
    figures = (statistics.geometric_mean(ratios), min(ratios), max(ratios))
    mean, least, most = (f"{value:.2f}" if value < 10 else f"{value:.0f}" for value in figures)
    return f"{mean}{unit}" + f" ({least} to {most})" * (len(ratios) > 1)
