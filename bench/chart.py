"""The charts, in which each input is one dot."""

import statistics
from pathlib import Path

from bench.contest import OURS
from bench.jobs import JOBS
from bench.machine import is_installed
from bench.tables import is_right, speedup

WIN, LOSS = "#2166ac", "#b2182b"
PARTITIONERS = {OURS: WIN, "KaMinPar default": "#e08214", "Mt-KaHyPar default": "#5aae61"}


def draw(panels: dict[str, dict[str, list[dict]]], path: Path) -> bool:
    """One panel for each record's contests by job. Returns False if there is nothing to draw, or no Matplotlib."""
    panels = {title: jobs for title, jobs in panels.items() if jobs}
    if not panels or not is_installed("matplotlib"):
        return False
    from matplotlib.figure import Figure

    heights = [1.1 + 0.3 * len(jobs) for jobs in panels.values()]
    figure = Figure(figsize=(8, sum(heights)), layout="constrained")
    grid = figure.subplots(len(panels), squeeze=False, height_ratios=heights)
    for axes, (title, jobs) in zip(grid[:, 0], panels.items()):
        for place, contests in enumerate(jobs.values()):
            ratios = [ratio for ratio in map(speedup, contests) if ratio]
            axes.scatter(ratios, [place] * len(ratios), c=[WIN if ratio >= 1 else LOSS for ratio in ratios], alpha=0.7)
        axes.axvline(1, color="black", linewidth=0.8)
        axes.set_xscale("log", base=2)
        axes.xaxis.set_major_formatter(lambda x, _: f"{x:g}x" if x >= 1 else f"1/{1 / x:g}")
        axes.set_yticks(range(len(jobs)), [JOBS[job].title.replace("`", "") for job in jobs])
        axes.set(ylim=(len(jobs) - 0.5, -0.5), xlabel="Speed-up over the fastest right peer, one dot for each input")
        axes.set_title(title, fontsize="medium")
        axes.grid(alpha=0.25)
    figure.savefig(path, dpi=110, metadata={"Software": None})
    return True


def draw_cuts(contests: list[dict], title: str, path: Path) -> bool:
    """Each partitioner's cut against its time, on the inputs where all were right. Returns False as ``draw`` does."""
    names = [name for name in PARTITIONERS if any(is_right(contest.get(name)) for contest in contests)]
    contests = [contest for contest in contests if all(is_right(contest.get(name)) for name in ("METIS", *names))]
    if not contests or not is_installed("matplotlib"):
        return False
    from matplotlib.figure import Figure

    figure = Figure(figsize=(7, 4), layout="constrained")
    axes = figure.subplots()
    for name in names:
        times = [contest[name]["seconds"] / contest["METIS"]["seconds"] for contest in contests]
        cuts = [contest[name]["scores"][0] / contest["METIS"]["scores"][0] for contest in contests]
        axes.scatter(times, cuts, 14, PARTITIONERS[name], alpha=0.5, linewidths=0)
        means = map(statistics.geometric_mean, (times, cuts))
        axes.scatter(*means, 130, PARTITIONERS[name], edgecolors="black", label=name, zorder=3)
    axes.scatter(1, 1, 130, "black", "X", label="METIS", zorder=3)
    axes.set_xscale("log", base=2)
    axes.xaxis.set_major_formatter(lambda x, _: f"{x:g}x")
    axes.set(xlabel="Time over METIS's (left is faster)", ylabel="Cut over METIS's (lower is better)")
    axes.set_title(f"{len(contests)} graphs, with large dots for the means. {title}", fontsize="medium")
    axes.legend(fontsize="small")
    axes.grid(alpha=0.25)
    figure.savefig(path, dpi=100, metadata={"Software": None})
    return True
