"""Reads an LCOV file, and prints the coverage of each module and the unsafe blocks and vertices that never ran."""

import re
import sys
from collections import Counter
from pathlib import Path

ROOT = Path(__file__).resolve().parents[1]
WATCHED = {"unsafe blocks": re.compile(r"\bunsafe \{"), "vertices": re.compile(r"\bpub fn run\(.*\bWorker\b")}


def read_counts(lcov: Path) -> dict[Path, dict[int, int]]:
    """How often each line of each file ran."""
    files: dict[Path, dict[int, int]] = {}
    for record in lcov.read_text().split("SF:")[1:]:
        path = Path(record.partition("\n")[0]).resolve().relative_to(ROOT)
        files[path] = {int(line): int(count) for line, count in re.findall(r"^DA:(\d+),(\d+)", record, re.M)}
    return files


def main() -> None:
    files = read_counts(Path(sys.argv[1]))
    ran: Counter[Path] = Counter()
    lines: Counter[Path] = Counter()
    for path, counts in files.items():
        lines[path.parent] += len(counts)
        ran[path.parent] += sum(count > 0 for count in counts.values())
    print("| Module | Lines | Reached |\n|---|---|---|")
    for module in sorted(lines):
        print(f"| `{module}` | {lines[module]} | {ran[module] / lines[module]:.0%} |")

    for kind, pattern in WATCHED.items():
        places = {
            f"{path}:{number}": counts[number] > 0
            for path, counts in files.items()
            for number, text in enumerate((ROOT / path).read_text().splitlines(), 1)
            if number in counts and pattern.search(text)
        }
        print(f"\n{sum(places.values())} of {len(places)} {kind} ran")
        for place in (place for place, reached in places.items() if not reached):
            print(f"  not reached: {place}")


if __name__ == "__main__":
    main()
