"""Turn the records into docs/performance.md, the README's headline table, and their charts."""

import argparse
import re
from collections import defaultdict
from pathlib import Path

from bench import chart, headline, plan, records, tables
from bench.contest import FROM_HOST, ON_CPU, OURS
from bench.jobs import JOBS
from bench.machine import ROOT

HEADLINE = re.compile(r"(?<=<!-- headline -->).*?(?=<!-- /headline -->)", re.DOTALL)
CHART, CUT_CHART = "images/performance.png", "images/cut-against-time.png"
RANKED_PIECES = ("kernels", "eigen", "cuts", "large-parts", "jet", "loads", "cluster", "files", *plan.REAL)
NO_GPU = "**There is no GPU record.** Every figure here is from the CPU backend, and says nothing of speed on a GPU."
INTRODUCTION = """# Performance

`python -m bench.report` writes this page from `bench/results/`. [Benchmarks](benchmarks.md) gives the method.

Times are warm medians, with the input on the device. *Speed-up* is the time of the fastest peer that was right over
gpuspectral's, so below 1x is a loss. *Of copy* is the least traffic that the work needs, over its time, as a share of
the copy bandwidth. *Peak B/edge* is the memory that the call adds to its input. *Serial* is the fraction of a CPU call
that more threads do not shorten."""


def contests_of(record: dict, *pieces: str) -> dict[str, dict[str, dict]]:
    """By job, in the order of ``JOBS``, and then by case."""
    found = defaultdict(dict)
    for piece in pieces:
        for (job, case), contest in records.contests(record["pieces"].get(piece, {}).get("rows", [])).items():
            found[job].setdefault(case, contest)
    return {job: found[job] for job in JOBS if job in found}


def ranked(record: dict) -> dict[str, list[dict]]:
    """Each job's contests in which a peer took part."""

    def is_contested(contest: dict) -> bool:
        ran = [row for row in contest.values() if row["status"] != "skipped"]
        return contest.get(OURS) in ran and any(row in ran for row in records.peers(contest))

    found = contests_of(record, *RANKED_PIECES)
    return {job: kept for job, cases in found.items() if (kept := list(filter(is_contested, cases.values())))}


def title(record: dict) -> str:
    hardware = next(iter(record["pieces"].values()))["hardware"]
    return f"{'CPU backend' if record['device'] == 'cpu' else 'GPU'}: {hardware}"


def provenance(record: dict) -> str:
    runs = defaultdict(list)
    for name, piece in record["pieces"].items():
        versions = ", ".join(f"{package} {version}" for package, version in piece["versions"].items())
        runs[piece["size"], piece["date"], piece["commit"], piece["hardware"], versions].append(name)
    return "\n".join(
        f"- `python -m bench --device {record['device']} --size {size} --piece {' '.join(names)}"
        f"{' --graphs FOLDER' * any(name in plan.REAL for name in names)}`, "
        f"on {date} at commit {commit}. {hardware}. {versions}."
        for (size, date, commit, hardware, versions), names in runs.items()
    )


def job_sections(record: dict) -> list[str]:
    found, sections = contests_of(record, "latency", *RANKED_PIECES, "scale"), []
    copies = [row for contest in found.get("copy", {}).values() for row in contest.values() if tables.is_right(row)]
    bandwidth = copies[0]["bytes"] / copies[0]["seconds"] if copies else None
    for job, contests in found.items():
        brackets = f" In brackets: {JOBS[job].score}." if tables.shows_score(job) else ""
        sections += [f"### {JOBS[job].title}", JOBS[job].method + brackets, tables.detail(job, contests, bandwidth)]
    return sections


def growth_section(record: dict) -> list[str]:
    lines = []
    for job, contests in contests_of(record, "growth").items():
        rows = [contest[OURS] for contest in contests.values()]
        line = [JOBS[job].title, " to ".join(contests), " to ".join(map(tables.outcome, rows))]
        measured = len(rows) == 2 and all(map(tables.is_right, rows))
        for key in ("seconds", "peak_bytes"):
            line.append(f"{rows[1][key] / rows[0][key]:.1f}x" if measured and rows[0].get(key) else "")
        lines.append(
            [*line, tables.figure(rows[1]["peak_bytes"] / rows[1]["edges"]) if line[-1] and "edges" in rows[1] else ""]
        )
    header = ["Job", "Inputs", "Times", "Growth in time", "In memory", "Peak B/edge, larger input"]
    return ["### Growth with ten times the vertices", tables.markdown(header, lines)] if lines else []


def crossover_section(record: dict) -> list[str]:
    lines = []
    for job, contests in contests_of(record, "crossover").items():
        for case, contest in contests.items():
            pair = [contest.get(name) for name in (ON_CPU, FROM_HOST)]
            if all(map(tables.is_right, pair)):
                size = f"{2 * pair[0]['edges']:,}" if "edges" in pair[0] else ""
                scores = " and ".join(f"{row['scores'][0]:.6g}" for row in pair)
                figures = [size, f"{tables.figure(pair[0]['seconds'] / pair[1]['seconds'])}x", scores]
            else:
                figures = [""] * 3
            lines.append([JOBS[job].title, case, *map(tables.outcome, pair), *figures])
    header = ["Job", "Input", "CPU", "GPU", "Stored entries", "GPU's gain", "Scores on each"]
    method = 'Input and result are on the host. `"auto"` should take the GPU from the size at which the gain passes 1x.'
    return ["### Where the GPU overtakes the CPU", method, tables.markdown(header, lines)] if lines else []


def performance_page(found: list[dict], has_chart: bool) -> str:
    parts = [INTRODUCTION, *caveats(found)]
    if has_chart:
        parts.append(f"![The speed-up on each input, by job]({CHART})")
    for record in found:
        parts += [f"## {title(record)}", provenance(record), *summary_section(record), *job_sections(record)]
        parts += growth_section(record) + crossover_section(record)
    return "\n\n".join(parts) + "\n"


def summary_section(record: dict) -> list[str]:
    lines = [tables.headline_line(job, contests) for job, contests in ranked(record).items()]
    method = "Each speed-up is the geometric mean over the inputs, against the fastest peer that was right on each."
    return ["### Summary", method, tables.markdown(["Job", "Inputs", "Speed-up", "Worst", "Notes"], lines)]


def readme_section(found: list[dict], has_chart: bool) -> str:
    parts = caveats(found)
    for record in found:
        commits = dict.fromkeys(piece["commit"] for name, piece in record["pieces"].items() if name in RANKED_PIECES)
        parts += [f"{title(record)}. Measured at commit {' and '.join(commits)}.", headline.table(ranked(record))]
    parts.append(
        "Figures are geometric means over the inputs on which both were right, with their range. A speed-up below 1x "
        "is a loss. METIS and Leiden run on one core. [Performance](docs/performance.md) has every input and peer."
    )
    if has_chart:
        parts.append(f"![Each partitioner's cut against its time, relative to METIS](docs/{CUT_CHART})")
    return "\n" + "\n\n".join(parts) + "\n"


def caveats(found: list[dict]) -> list[str]:
    return [NO_GPU] if all(record["device"] == "cpu" for record in found) else []


def main(arguments: list[str] | None = None) -> None:
    parser = argparse.ArgumentParser("python -m bench.report", description=__doc__)
    parser.add_argument("--results", type=Path, default=records.RESULTS, help="the folder of records")
    parser.add_argument("--root", type=Path, default=ROOT, help="the folder that holds README.md and docs/")
    parser.add_argument("--add", type=Path, nargs="+", default=[], help="records to merge into the folder first")
    options = parser.parse_args(arguments)
    for source in options.add:
        records.merge(source, options.results)
    found = sorted(map(records.load, sorted(options.results.glob("*.json"))), key=lambda r: r["device"] == "cpu")
    readme, docs = options.root / "README.md", options.root / "docs"
    if not found:
        parser.error(f"there is no record in {options.results}; make one with python -m bench --out {options.results}")
    if any(record["rehearsal"] for record in found) and options.root.resolve() == ROOT.resolve():
        parser.error("a rehearsal's times mean nothing, so they do not go into the project's docs")
    if not readme.exists() or not HEADLINE.search(text := readme.read_text(encoding="utf-8")):
        parser.error(f"{readme} needs the markers <!-- headline --> and <!-- /headline -->")
    (docs / CHART).parent.mkdir(parents=True, exist_ok=True)
    has_chart = chart.draw({title(record): ranked(record) for record in found}, docs / CHART)
    (docs / "performance.md").write_text(performance_page(found, has_chart), encoding="utf-8")
    has_cut_chart = chart.draw_cuts(ranked(found[-1]).get("partition", []), title(found[-1]), docs / CUT_CHART)
    readme.write_text(HEADLINE.sub(lambda _: readme_section(found, has_cut_chart), text), encoding="utf-8")
    print(f"Wrote {docs / 'performance.md'} and the headline of {readme}" + ", but no chart" * (not has_chart))


if __name__ == "__main__":
    main()
