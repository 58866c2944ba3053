"""Draws the large workloads: python -m peers.chart RESULTS.json OUT.svg."""

import json
import sys
from pathlib import Path

import matplotlib
from matplotlib.figure import Figure
from matplotlib.ticker import PercentFormatter


def draw(results: str, out: str) -> None:
    """Each bar is a share of the row's ceiling, so rows of any size compare."""
    report = json.loads(Path(results).read_text(encoding="utf-8"))
    rows = [row for row in report["Large"] if row["Lead"]]
    matplotlib.rcParams.update({"svg.fonttype": "none", "svg.hashsalt": "tadpole", "font.size": 9})
    figure = Figure(figsize=(8, 1.2 + 0.3 * len(rows)), layout="constrained")
    axes = figure.subplots()
    places = range(len(rows))
    ours = axes.barh([y - 0.2 for y in places], [r["Share"] for r in rows], 0.4, color="#1b7f5c", label="Tadpole")
    theirs = axes.barh(
        [y + 0.2 for y in places], [r["Share"] / r["Lead"] for r in rows], 0.4, color="#b4b9c0", label="Best peer"
    )
    axes.bar_label(ours, [f"{r['Lead']:.1f}x" for r in rows], padding=3, fontsize=7.5, fontweight="bold")
    axes.bar_label(theirs, [r["BestPeer"] for r in rows], padding=3, fontsize=7, color="#555555")
    axes.set_yticks(places, [r["Name"] for r in rows])
    axes.set(xlim=(0, 1.13), ylim=(len(rows) - 0.4, -0.6), xlabel="Speed, as a share of the memory's ceiling")
    axes.xaxis.set_major_formatter(PercentFormatter(1))
    axes.axvline(1, color="#888888", linewidth=0.6, linestyle=":")
    axes.spines[["top", "right"]].set_visible(False)
    axes.set_title(report["Hardware"], loc="left", fontsize=9)
    figure.legend(loc="outside lower center", ncols=2, frameon=False)
    figure.savefig(out, metadata={"Date": None})


if __name__ == "__main__":
    draw(*sys.argv[1:])
