"""Times mapfold beside other tools on generated input, and checks that all wrote the same bytes.

Prints a Markdown table. The exit status is 1 if a goal was missed.
"""

import argparse
import re
import statistics
import sys
from pathlib import Path

import measure
from cases import Case, Suites
from measure import Trial

SUITES = [name for name in vars(Suites) if not name.startswith("_")]


def compare(case: Case, runs: int) -> tuple[float | None, bool]:
    """Prints the case's row, and returns its ratio and whether that meets its goal."""
    files = list(case.source.iterdir()) if case.source.is_dir() else [case.source]
    measure.digest(files)  # Whichever tool goes first must not pay for filling the page cache.
    tools = {"mapfold": case.mapfold, **case.peers, **case.asides}
    trials: dict[str, list[Trial]] = {name: [] for name in tools}
    for _ in range(runs):
        for name, tool in tools.items():
            if trial := measure.run(tool, case.any_order):
                trials[name].append(trial)
    if len({trial.digest for name in ("mapfold", *case.peers) for trial in trials[name]}) > 1:
        sys.exit(f"{case.name}: the outputs differ")

    seconds = {
        name: statistics.median(t.seconds for t in done) for name, done in trials.items() if done
    }
    cells = {
        name: f"{seconds[name]:.3g} s, {max(t.mebibytes for t in done):.0f} MiB"
        if done
        else "failed"
        for name, done in trials.items()
    }
    theirs = [seconds[name] for name in case.peers if name in seconds]
    ratio = min(theirs) / seconds["mapfold"] if theirs else None
    is_met = ratio is None or case.goal is None or ratio >= case.goal

    sizes = sum(file.stat().st_size for file in files), trials["mapfold"][0].output_bytes
    row = (
        case.name,
        " → ".join(f"{size / 1e6:.0f}" for size in sizes),
        cells.pop("mapfold"),
        "; ".join(f"{name} {cell}" for name, cell in cells.items()),
        f"{ratio:.2f}x" if ratio else "",
        (f"{case.goal:.2g}x" if case.goal else "") + ("" if is_met else ", missed"),
    )
    print(f"| {' | '.join(row)} |", flush=True)
    return ratio, is_met


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("mapfold", type=lambda path: Path(path).resolve())
    parser.add_argument("suites", nargs="*", help=f"of {', '.join(SUITES)}; by default the first")
    parser.add_argument("--only", default="", help="only the cases whose names match this pattern")
    parser.add_argument("--scale", type=float, default=1.0)
    parser.add_argument("--seed", type=int, default=1)
    parser.add_argument("--runs", type=int, default=3)
    args = parser.parse_intermixed_args()
    if unknown := set(args.suites) - set(SUITES):
        parser.error(f"there is no suite {unknown.pop()}")

    suites = Suites(args.mapfold, args.scale, args.seed, args.only)
    cases = (case for name in args.suites or SUITES[:1] for case in getattr(suites, name)())
    print("| Case | MB in → out | mapfold | Peers | Ratio | Goal |\n|---|---|---|---|---|---|")
    results = [compare(case, args.runs) for case in cases if re.search(args.only, case.name)]
    if ratios := [ratio for ratio, _ in results if ratio]:
        print(f"\nGeometric mean: {statistics.geometric_mean(ratios):.2f}x")
    sys.exit(not all(is_met for _, is_met in results))


if __name__ == "__main__":
    main()
