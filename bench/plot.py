"""Draws what `run.py --json` measured: each shape's speed, relative to the best peer.

python3 bench/plot.py results.json docs/performance.svg
"""

import argparse
import json
import statistics
from pathlib import Path

import matplotlib
from matplotlib.figure import Figure

RIVALS = {"ours": ("untuned", "#1f6fb4", -0.16), "tuned": ("tuned", "#d9730d", 0.16)}


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("results", type=Path)
    parser.add_argument("picture", type=Path)
    options = parser.parse_args()
    results = json.loads(options.results.read_text())
    jobs: dict[str, dict[str, dict[str, float]]] = results["ratios"]

    figure = Figure(figsize=(7.5, 1.3 + 0.42 * len(jobs)), layout="constrained")
    axes = figure.subplots()
    for rival, (label, color, shift) in RIVALS.items():
        rows = [(i + shift, job[rival]) for i, job in enumerate(jobs.values()) if rival in job]
        points = [(ratio, y) for y, shapes in rows for ratio in shapes.values()]
        means = [(statistics.geometric_mean(shapes.values()), y) for y, shapes in rows]
        if rows:
            axes.plot(*zip(*points, strict=True), "o", color=color, ms=4, alpha=0.5, label=label)
            axes.plot(*zip(*means, strict=True), "|", color=color, ms=13, mew=2.5)
    axes.axvline(1, color="black", linewidth=1)
    axes.set_yticks(range(len(jobs)), list(jobs))
    axes.set_xlabel("The best peer's time over ours. A dot is a shape, and a bar their mean.")
    axes.set_title(results["card"])
    axes.invert_yaxis()
    axes.grid(axis="x", alpha=0.3)
    axes.legend()
    with matplotlib.rc_context({"svg.fonttype": "none", "svg.hashsalt": "plot"}):
        figure.savefig(options.picture, metadata={"Date": None, "Creator": None})


if __name__ == "__main__":
    main()
