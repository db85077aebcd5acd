"""Draws the README's chart from the results that the comparisons saved."""

import json

import matplotlib.pyplot as plt
import report

OUTPUT = report.ROOT / "docs" / "performance" / "speed.svg"


def main() -> None:
    records = [json.loads(path.read_text()) for path in report.RESULTS.glob("*.json")]
    records.sort(key=lambda record: report.geometric_mean(record["ratios"]))
    plt.rcParams.update({"svg.hashsalt": "tilekit", "svg.fonttype": "none", "text.parse_math": False})
    figure, axes = plt.subplots(figsize=(9, 1.3 + 0.42 * len(records)), layout="constrained")
    for row, record in enumerate(records):
        ratios, mean = record["ratios"], report.geometric_mean(record["ratios"])
        axes.barh(row, mean - 1, left=1, height=0.6, color="#9ecae1")
        axes.plot(ratios, [row] * len(ratios), ".", color="#08519c")
        axes.annotate(f"{mean:.3g}×", (max(*ratios, 1), row), (7, 0), textcoords="offset points", va="center")
    axes.set_yticks(range(len(records)), [f"{record['job']}\nagainst {record['peer']}" for record in records], size=8)
    axes.set_xscale("log")
    ticks = [0.5, 1, 2, 5, 10, 20, 50, 100]
    axes.set_xticks(ticks, [f"{tick:g}×" for tick in ticks])
    axes.minorticks_off()
    axes.margins(x=0.1)
    axes.axvline(1, color="black", linewidth=0.8)
    axes.spines[["top", "right"]].set_visible(False)
    cpus = ", ".join(sorted({record["cpu"] for record in records}))
    axes.set_xlabel(f"Speed against the peer, on {cpus}\nDots are cases; bars are their geometric means")
    figure.savefig(OUTPUT, metadata={"Date": None})


if __name__ == "__main__":
    main()
