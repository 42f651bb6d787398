"""Times the runs that should take next to nothing, and the cost of recording and watching.

Usage: overheads.py MAPFOLD
"""

import os
import resource
import shutil
import statistics
import subprocess
import sys
import tempfile
import time
from pathlib import Path

from cases import HERE, Suites, program
from measure import SCRATCH

Command = list[str | Path]
UNWATCHED = {"MAPFOLD_HISTORY": "off"}


def once(command: Command, keep: bool = False, **variables: str) -> tuple[float, float]:
    """The seconds on the clock and on the processors. Without `keep`, outputs are removed first."""
    for output in () if keep else ("out", "step1"):
        shutil.rmtree(output, ignore_errors=True)
    before, start = resource.getrusage(resource.RUSAGE_CHILDREN), time.perf_counter()
    subprocess.run(command, check=True, capture_output=True, env=os.environ | variables)
    seconds, after = time.perf_counter() - start, resource.getrusage(resource.RUSAGE_CHILDREN)
    return seconds, after.ru_utime + after.ru_stime - before.ru_utime - before.ru_stime


def show(name: str, command: Command, runs: int, keep: bool = False) -> None:
    seconds = statistics.median(once(command, keep)[0] for _ in range(runs))
    print(f"| {name} | {seconds * 1000:,.1f} ms |", flush=True)


def recording(command: Command) -> list[tuple[float, float]]:
    """Processor seconds of 30 pairs: recorded and shown, then neither. Each goes first in turn."""
    pairs = []
    for number in range(30):
        runs = [
            lambda: once(command)[1],
            lambda: once([*command, "--quiet"], False, **UNWATCHED)[1],
        ]
        seconds = {side: runs[side]() for side in (number % 2, 1 - number % 2)}
        pairs.append((seconds[0], seconds[1]))
    return pairs


def main(mapfold: Path) -> None:
    sample = HERE.parent / "samples/friends"
    corpus = next(Suites(mapfold, 1, 1, "").headline()).source
    two_steps: Command = [mapfold, "common-friends", sample, "out", "--via", "step1"]
    cat = f"-input {sample} -output out -mapper cat -reducer cat".split()
    steps = (f"[jobs.s{n}]\nshell = 'echo {n}'\nafter = ['s{n - 1}']\n" for n in range(1, 1000))
    Path("steps.toml").write_text("[jobs.s0]\nshell = 'echo 0'\n" + "".join(steps))

    print("| Whole process | Median |\n|---|---|")
    show("Common friends of the sample, two jobs", two_steps, 21)
    show("Streaming `cat` on the sample", [mapfold, "streaming", *cat], 21)
    show("A typed chain of 1,000 jobs", [program("chain"), sample, "out"], 3)
    show("A workflow of 1,000 shell steps in a row", [mapfold, "run", "steps.toml"], 3)

    # Four names for each document make an index of over 1 GB.
    for number in range(4):
        Path(f"d{number}").symlink_to(corpus)
    index: Command = [mapfold, "inverted-index", "d0", "d1", "d2", "d3", "index"]
    once(index)
    words = next(corpus.iterdir()).read_text().split()
    rare = sorted(words, key=len)[-1]
    gigabytes = Path("index/part-r-00000").stat().st_size / 1e9
    show("An up-to-date index of 4,000 files, given again", index, 21, keep=True)
    show(f"`lookup` in {gigabytes:.1f} GB", [mapfold, "lookup", "index", rare], 21)
    show("`search` for two words in it", [mapfold, "search", "index", rare, words[0]], 21)

    extra = statistics.median(on - off for on, off in recording(two_steps))
    print(f"| Recording and watching the sample | {extra * 1000:+.2f} ms of CPU |")
    pairs = recording([mapfold, "word-count", corpus, "out"])
    share = statistics.median(on / off - 1 for on, off in pairs)
    print(f"| Recording and watching the word count | {share:+.1%} of CPU |")


if __name__ == "__main__":
    binary = Path(sys.argv[1]).resolve()
    with tempfile.TemporaryDirectory(dir=SCRATCH) as folder:
        os.chdir(folder)
        os.environ["XDG_STATE_HOME"] = folder
        main(binary)
