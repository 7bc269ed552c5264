"""Draw the README's chart from docs/results/accuracy_and_speed.csv."""

import csv
from pathlib import Path

import matplotlib as mpl
from matplotlib.figure import Figure

DOCS = Path(__file__).parent.parent / "docs"
OURS, PEERS = "#0b62c4", "#6e7781"


def main() -> None:
    figure = Figure(figsize=(7, 3.6), layout="constrained")
    axes = figure.subplots()
    with (DOCS / "results/accuracy_and_speed.csv").open(encoding="utf-8") as file:
        for row in csv.DictReader(file):
            point = float(row["words a second"]), float(row["F1"])
            colour = OURS if row["tagger"].startswith("seqvat") else PEERS
            axes.scatter(*point, color=colour)
            axes.annotate(row["tagger"], point, (0, 7), textcoords="offset points", ha="center", color=colour)
    axes.set_xscale("log")
    axes.set_xlabel("Words tagged a second, on one core")
    axes.set_ylabel("Mean F1 from 300 labelled sentences")
    axes.xaxis.set_major_formatter("{x:,.0f}")
    axes.margins(0.17)
    axes.spines[["top", "right"]].set_visible(False)
    with mpl.rc_context({"svg.fonttype": "none", "svg.hashsalt": "seqvat"}):  # text stays text, and ids stay the same
        figure.savefig(DOCS / "images/accuracy_and_speed.svg", metadata={"Date": None, "Creator": None})


if __name__ == "__main__":
    main()
