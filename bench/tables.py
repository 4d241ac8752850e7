"""Rows as Markdown tables. A *contest* is one job on one case: its rows, by contender."""

import math
import statistics
from collections.abc import Iterable

from bench import records
from bench.contest import OURS
from bench.jobs import JOBS

Contests = list[tuple[tuple[str, str], dict[str, dict]]]


def markdown(header: list[str], lines: Iterable[list[str]]) -> str:
    lines = [header, *lines]
    widths = [max(3, *map(len, column)) for column in zip(*lines)]
    lines.insert(1, ["-" * width for width in widths])
    return "\n".join("| " + " | ".join(map(str.ljust, line, widths)) + " |" for line in lines)


def figure(value: float) -> str:
    return f"{value:,.0f}" if value >= 100 else f"{value:.3g}"


def duration(seconds: float) -> str:
    unit, size = next((pair for pair in (("s", 1), ("ms", 1e-3)) if seconds >= pair[1]), ("µs", 1e-6))
    return f"{figure(seconds / size)} {unit}"


def outcome(row: dict | None) -> str:
    if row is None:
        return ""
    if row["status"] == "right":
        return duration(row["seconds"])
    return f"over {duration(row['limit'])}" if row["status"] == "timeout" else row["status"]


def progress_line(row: dict) -> str:
    return f"\n{row['job']:12} {row['case']:32} {row['contender']:24} {outcome(row)}  {row.get('note', '')}"


def is_right(row: dict | None) -> bool:
    return row is not None and row["status"] == "right"


def speedup(contest: dict[str, dict]) -> float | None:
    """Over the fastest right peer, if gpuspectral was right too."""
    own, peer = contest.get(OURS), records.fastest_peer(contest)
    return peer["seconds"] / own["seconds"] if is_right(own) and peer else None


def compute_speedup_bound(comparison: dict[str, dict]) -> float | None:
    """A lower bound on the speed-up, if gpuspectral was right, no peer was, and some peer timed out."""
    timeouts = [row["limit"] for row in records.peers(comparison) if row["status"] == "timeout"]
    if not timeouts or records.fastest_peer(comparison) or not is_right(comparison.get(OURS)):
        return None
    return min(timeouts) / comparison[OURS]["seconds"]


def format_bound(ratio: float) -> str:
    """The ratio is rounded down, so that the text is a lower bound too."""
    return f"over {math.floor(ratio) if ratio >= 10 else math.floor(10 * ratio) / 10}x"


def speedup_text(contest: dict[str, dict]) -> str:
    if ratio := speedup(contest):
        return f"{figure(ratio)}x"
    if bound := compute_speedup_bound(contest):
        return format_bound(bound)
    ran = any(row["status"] != "skipped" for row in records.peers(contest))
    return "no right peer" if ran and is_right(contest.get(OURS)) else ""


def summary(contests: Contests) -> str:
    """One line for each contest."""
    lines = []
    for (job, case), contest in contests:
        peer = records.fastest_peer(contest)
        own = "; ".join(outcome(row) for name, row in contest.items() if name.startswith(OURS))
        lines.append([job, case, own, f"{peer['contender']} {outcome(peer)}" if peer else "", speedup_text(contest)])
    skipped = {row["contender"] for _, rows in contests for row in rows.values() if "installed" in row.get("note", "")}
    table = markdown(["Job", "Input", OURS, "Fastest right peer", "Speed-up"], lines)
    return table + (f"\n\nNot installed, so skipped: {'; '.join(sorted(skipped))}." if skipped else "")


def detail(job: str, contests: dict[str, dict[str, dict]], bandwidth: float | None) -> str:
    """Every contender on each case of one job, and then the reason for each missing time."""
    names = list(dict.fromkeys(name for contest in contests.values() for name in contest))
    lines, notes = [], {}
    for case, contest in contests.items():
        edges = next((f"{row['edges']:,}" for row in contest.values() if "edges" in row), "")
        line = {"Input": case, "Edges": edges, **{name: _cell(job, contest.get(name)) for name in names}}
        lines.append(line | {"Speed-up": speedup_text(contest)} | _own_figures(contest.get(OURS), bandwidth))
        for name, row in contest.items():
            if "note" in row:
                where = "" if row["status"] == "skipped" else f" on {case}"
                notes[f"- {name}{where}, {row['status']}: {row['note']}."] = None
    columns = dict.fromkeys(column for line in lines for column in line)
    header = [column for column in columns if any(line.get(column) for line in lines)]
    table = markdown(header, ([line.get(column, "") for column in header] for line in lines))
    return "\n\n".join(filter(None, [table, "\n".join(notes)]))


def shows_score(job: str) -> bool:
    """Eigenvalues are left out, since all right ones agree."""
    return JOBS[job].score not in ("", "eigenvalue")


def _cell(job: str, row: dict | None) -> str:
    if is_right(row) and shows_score(job) and "scores" in row:
        return f"{outcome(row)} ({figure(row['scores'][0])})"
    if is_right(row) and "call_seconds" in row:
        return f"{outcome(row)} (call {duration(row['call_seconds'])})"
    if is_right(row) and job == "copy":
        return f"{figure(row['bytes'] / row['seconds'] / 1e9)} GB/s"
    return outcome(row)


def _own_figures(row: dict | None, bandwidth: float | None) -> dict[str, str]:
    if not is_right(row) or "edges" not in row:
        return {}
    figures = {"First call": duration(row["first_seconds"]) if row["first_seconds"] != row["seconds"] else ""}
    if row.get("peak_bytes", 0) >= 1 << 24:  # less is lost among imports and the allocator's own pages
        figures["Peak B/edge"] = figure(row["peak_bytes"] / row["edges"])
    if "serial_fraction" in row:
        figures["Serial"] = f"{row['serial_fraction']:.0%}"
    if bandwidth and "bytes" in row:
        figures["Of copy"] = f"{row['bytes'] / row['seconds'] / bandwidth:.1%}"
    return figures


def headline_line(job: str, contests: list[dict[str, dict]]) -> list[str]:
    """A job's cases, its mean and worst speed-ups, and what they leave out."""
    ratios = [ratio for ratio in map(speedup, contests) if ratio]
    bounds = [bound for bound in map(compute_speedup_bound, contests) if bound]
    failures = sum(not is_right(contest[OURS]) for contest in contests)
    counts = {
        "slower on": sum(ratio < 1 for ratio in ratios),
        "wrong or late on": failures,
        "no right peer on": len(contests) - len(ratios) - len(bounds) - failures,
    }
    notes = [f"{words} {count}" for words, count in counts.items() if count]
    if bounds:
        notes.append(f"{format_bound(min(bounds))} on {len(bounds)}, where every peer timed out")
    if JOBS[job].score == "cut":
        notes += _cut_ratios(contests)
    means = [f"{figure(reduce(ratios))}x" if ratios else "" for reduce in (statistics.geometric_mean, min)]
    return [JOBS[job].title, str(len(contests)), *means, "; ".join(notes)]


def _cut_ratios(contests: list[dict[str, dict]]) -> list[str]:
    ratios = {}
    for contest in contests:
        for peer in records.peers(contest):
            if is_right(contest[OURS]) and is_right(peer):
                ratios.setdefault(peer["contender"], []).append(contest[OURS]["scores"][0] / peer["scores"][0])
    return [f"cut {statistics.geometric_mean(values):.2f} of {name}" for name, values in ratios.items()]
