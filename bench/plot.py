"""Draws what `run.py --json` measured: each shape's speed, relative to the best peer.

python3 bench/plot.py RESULTS.json... [--tuned RESULTS.json] -o shapes.svg
"""

import argparse
import json
import statistics
from pathlib import Path

import matplotlib
from matplotlib.figure import Figure
from run import ALL

# The colour, and the shift from the job's line.
STYLES = {"untuned": ("#1f6fb4", -0.16), "tuned": ("#d9730d", 0.16)}


def speedup(job: str, times: dict[str, float]) -> float:
    """A floor does less than the job, so it is no peer."""
    peers = [time for name, time in times.items() if name not in {"ours", *ALL[job].floors}]
    return min(peers) / times["ours"]


def read(paths: list[Path]) -> tuple[set[str], dict[str, list[float]]]:
    """The cards, and each job's speedups."""
    cards, jobs = set(), {}
    for path in paths:
        results = json.loads(path.read_text())
        if not results["rivals"]:
            raise SystemExit(f"{path} lacks the best peers; measure it again with --rivals")
        cards.add(results["card"])
        for job, shapes in results["jobs"].items():
            if ratios := [speedup(job, times) for times in shapes.values() if "ours" in times]:
                jobs[job] = ratios
    return cards, jobs


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("results", type=Path, nargs="+")
    parser.add_argument("--tuned", type=Path, nargs="+", default=[])
    parser.add_argument("-o", dest="picture", type=Path, required=True)
    options = parser.parse_args()
    (cards, untuned), (more_cards, tuned) = read(options.results), read(options.tuned)
    jobs = list(untuned | tuned)

    figure = Figure(figsize=(7.5, 1.3 + 0.42 * len(jobs)), layout="constrained")
    axes = figure.subplots()
    for (label, (color, shift)), speedups in zip(STYLES.items(), [untuned, tuned], strict=True):
        rows = [(jobs.index(job) + shift, ratios) for job, ratios in speedups.items()]
        points = [(ratio, y) for y, ratios in rows for ratio in ratios]
        means = [(statistics.geometric_mean(ratios), y) for y, ratios in rows]
        if rows:
            axes.plot(*zip(*points, strict=True), "o", color=color, ms=4, alpha=0.5, label=label)
            axes.plot(*zip(*means, strict=True), "|", color=color, ms=13, mew=2.5)
    axes.axvline(1, color="black", linewidth=1)
    axes.set_yticks(range(len(jobs)), jobs)
    axes.set_xlabel("The best peer's time over ours. A dot is a shape, and a bar their mean.")
    axes.set_title(" and ".join(sorted(cards | more_cards)))
    axes.invert_yaxis()
    axes.grid(axis="x", alpha=0.3)
    axes.legend()
    with matplotlib.rc_context({"svg.fonttype": "none", "svg.hashsalt": "plot"}):
        figure.savefig(options.picture, metadata={"Date": None, "Creator": None})


if __name__ == "__main__":
    main()
