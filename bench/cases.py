"""What the benchmark compares: each suite's inputs, tools and goals."""

import os
import re
import shlex
import subprocess
import sys
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, field, replace
from functools import cache
from pathlib import Path

from measure import Tool

HERE = Path(__file__).parent.resolve()
CACHE = Path(os.environ.get("XDG_CACHE_HOME", Path.home() / ".cache"), "mapfold-bench")
CORES = len(os.sched_getaffinity(0))
PEERS = ("duckdb", "polars")
SPARK = "pyspark==4.3.0"
INPUTS = {
    "inverted-index": "corpus",
    "common-friends": "graph",
    "word-count": "corpus",
    "sort": "records",
}

SHAPES = [
    *(("sum", keys, "tsv") for keys in ("usual", "distinct", "ten", "skewed", "urls", "chinese")),
    *((job, "integers", "tsv") for job in ("sum-by-number", "sum-in-parts", "pagerank")),
    *(("sum", "usual", form) for form in ("tiny", "crlf", "gz", "zst", "csv", "jsonl", "parquet")),
    *((job, "usual", "tsv") for job in ("sum-by-pair", "distinct", "secondary-sort", "top")),
    *((job, "usual", "tsv") for job in ("join", "filter")),
    *(("sort", "distinct", form) for form in ("sorted", "reversed")),
    ("sort", "long", "tsv"),
]


@dataclass(frozen=True)
class Case:
    name: str
    source: Path
    mapfold: Tool
    peers: dict[str, Tool]
    goal: float | None  # How many times as fast as the fastest peer mapfold should be.
    any_order: bool = False
    asides: dict[str, Tool] = field(default_factory=dict)  # Only timed and shown.


@dataclass(frozen=True)
class Suites:
    """Each public method is a suite."""

    binary: Path
    scale: float
    seed: int
    only: str  # A pattern for the names of the cases to run.

    def headline(self) -> Iterator[Case]:
        for job, goal in zip(INPUTS, (6, 5, 3.5, 2), strict=True):
            yield self._ready(job, [], goal)
        for job in ("inverted-index", "common-friends"):
            yield self._ready(job, ["--via", "step1"], 2.5)

    def library(self) -> Iterator[Case]:
        """The README's word count, built outside the workspace, against the ready job."""
        ready = self._ready("word-count")
        own = Tool([program("word-count"), ready.source, "out"])
        yield Case("a user's word count", ready.source, own, {"ready job": ready.mapfold}, 1 / 1.15)

    def budget(self) -> Iterator[Case]:
        """mapfold within 64 MiB, against peers without a limit and GNU sort with the same."""
        for job, goal in zip(INPUTS, (3, 1.5, 2, 1.2), strict=True):
            case = self._ready(job, ["--memory", "64M"], goal)
            yield case
        gnu = Tool(["bash", "-c", f"sort -S 64M --parallel={CORES} -T . {case.source}/* >out"])
        yield Case(case.name, case.source, case.mapfold, {"GNU sort": gnu}, 3)

    def large(self) -> Iterator[Case]:
        """Ten times the input within 1 GiB, after the usual input within a tenth of that."""
        for job in INPUTS:
            small = self._ready(job, ["--memory", "102M"])
            yield Case(small.name, small.source, small.mapfold, {}, None)
            case = self._ready(job, ["--memory", "1G"], 2, times=10)
            query = "sort-with-ties" if job == "sort" else job
            command = python_peers("peers.py", query, case.source)["duckdb"].command
            duckdb = Tool(command, True, True, {"DUCKDB_MEMORY": "1GiB"})
            yield Case(f"{case.name}, 10x input", case.source, case.mapfold, {"duckdb": duckdb}, 2)

    def streaming(self) -> Iterator[Case]:
        python = f"{sys.executable} -I {HERE / 'word_count.py'}"
        for name, kind, times, mapper, reducer, goal in (
            ("tr and uniq", "corpus", 0.25, r"tr ' ' '\n'", "uniq -c", 6),
            ("cat and cat", "records", 1, "cat", "cat", 2.5),
            ("Python", "corpus", 0.25, f"{python} map", f"{python} reduce", 1.8),
        ):
            source = self._input(kind, times)
            flags = f"-input {source} -output out -numReduceTasks {CORES}".split()
            ours = Tool([self.binary, "streaming", *flags, "-mapper", mapper, "-reducer", reducer])
            sort = f"sort -S 4G --parallel={CORES}"
            script = f"cat {shlex.quote(str(source))}/* | {mapper} | {sort} | {reducer} >out"
            peers = {"pipeline": Tool(["bash", "-o", "pipefail", "-c", script])}
            floor = Tool([HERE / "floor", source, mapper, reducer], reports_time=True)
            yield Case(f"streaming, {name}", source, ours, peers, goal, True, {"floor": floor})

    def workflow(self) -> Iterator[Case]:
        for case in map(self._ready, INPUTS):
            text = f'jobs.only = {{ job = "{case.name}", input = "{case.source}", output = "out" }}'
            script = f"echo {shlex.quote(text)} >flow.toml; exec {self.binary} run flow.toml"
            yield replace(case, name=f"workflow, {case.name}", mapfold=Tool(["sh", "-c", script]))

    def frameworks(self) -> Iterator[Case]:
        """Spark, and for the two-step jobs Hadoop's local mode. Both need Java."""
        subprocess.run([sys.executable, "-m", "pip", "install", "--quiet", SPARK], check=True)
        for case in map(self._ready, INPUTS):
            spark: list[str | Path] = [
                sys.executable,
                HERE / "spark_peer.py",
                case.name,
                case.source,
                "out",
            ]
            peers = {"Spark": Tool(spark, reports_time=True)}
            if case.name in ("inverted-index", "common-friends"):
                peers["Hadoop"] = Tool(
                    [HERE / "yarn" / "local", case.name, case.source], reports_time=True
                )
            yield replace(case, peers=peers, any_order=True)

    def graphs(self) -> Iterator[Case]:
        """BENCH_EDGES and BENCH_LISTS may name real graphs to time as well."""
        sources = [("edges", self._input("edges") / "edges.txt")]
        for form in ("edges", "lists"):
            if path := os.environ.get(f"BENCH_{form.upper()}"):
                sources.append((form, Path(path).resolve()))
        for form, source in sources:
            for job, words in (
                ("common-friends", "common-friends"),
                ("only-friends", "common-friends --only-friends"),
                ("count", "common-friends --count"),
                ("recommend", "recommend"),
            ):
                ours = Tool([self.binary, *words.split(), source, "out"])
                peers = python_peers("graph_peers.py", job, form, source)
                yield Case(f"{words}, {source.name}", source, ours, peers, 4)

    def text(self) -> Iterator[Case]:
        megabytes = str(round(400 * self.scale))
        source = generated(
            f"prose-{self.scale:g}-{self.seed}",
            lambda folder: [HERE / "prose.py", folder, megabytes, str(self.seed)],
        )
        index: list[str | Path] = [self.binary, "inverted-index", source, "out"]
        natural = Tool([*index, "--words", "natural"])
        yield Case(
            "index of prose, natural", source, natural, python_peers("text_peers.py", source), 4
        )
        yield Case("index of prose, spaces", source, Tool(index), {}, None)

    def shapes(self) -> Iterator[Case]:
        """Other keys, inputs and jobs, on 10 million rows: typed jobs, and the ready sort."""
        for job, keys, form in SHAPES:
            name = f"{job}, {keys} keys, {form}"
            if not re.search(self.only, name):
                continue  # Its input need not be generated.
            source = self._rows(keys, form)
            ours = Tool([self.binary if job == "sort" else program("shapes"), job, source, "out"])
            peers = python_peers("shape_peers.py", job, source)
            yield Case(name, source, ours, peers, 1.2)

    def threads(self) -> Iterator[Case]:
        """Two threads against one, on input that can be split."""
        for case in (*map(self._ready, INPUTS), *self.shapes()):
            if case.source.suffix not in (".gz", ".zst"):
                one, two = (case.mapfold.given("--threads", count) for count in "12")
                yield Case(case.name, case.source, two, {"one thread": one}, 1.8)

    def disk(self) -> Iterator[Case]:
        """With the output on the cache folder's disk, which the peers do not sync."""
        for case in (*map(self._ready, INPUTS), *self.shapes()):
            synced = replace(case.mapfold, scratch=CACHE)
            peers = {name: replace(peer, scratch=CACHE) for name, peer in case.peers.items()}
            ours = synced.given("--no-sync")
            yield Case(case.name, case.source, ours, peers, 1.2, asides={"synced": synced})

    def _rows(self, keys: str, form: str) -> Path:
        count, seed = str(round(10_000_000 * self.scale)), str(self.seed)
        folder = generated(
            f"rows-{keys}-{form}-{count}-{seed}",
            lambda folder: [HERE / "shape_inputs.py", keys, form, folder, count, seed],
        )
        return folder / f"rows.{form}"

    def _ready(
        self, job: str, flags: Sequence[str] = (), goal: float | None = None, times: float = 1
    ) -> Case:
        source = self._input(INPUTS[job], times)
        ours = Tool([self.binary, job, source, "out", *flags])
        name = " ".join([job, *flags]).removesuffix(" step1")
        return Case(name, source, ours, python_peers("peers.py", job, source), goal)

    def _input(self, kind: str, times: float = 1) -> Path:
        scale, seed = self.scale * times, self.seed
        return generated(
            f"{kind}-{scale:g}-{seed}",
            lambda folder: [
                HERE / "generate.py",
                kind,
                folder,
                f"--scale={scale}",
                f"--seed={seed}",
            ],
        )


@cache
def program(name: str) -> Path:
    """Builds one of the users' programs."""
    target = CACHE / "target"
    build = ["cargo", "build", "--quiet", "--release", "--bin", name, "--target-dir", str(target)]
    subprocess.run(build, cwd=HERE / "programs", check=True)
    return target / "release" / name


def python_peers(script: str, *arguments: str | Path) -> dict[str, Tool]:
    return {
        peer: Tool([sys.executable, HERE / script, peer, *arguments, "out"], reports_time=True)
        for peer in PEERS
    }


def generated(name: str, script: Callable[[Path], list[str | Path]]) -> Path:
    """Generates an input once, and keeps it in the user's cache folder."""
    folder = CACHE / name
    if not folder.exists():
        draft = CACHE / f"{name}-draft"
        subprocess.run([sys.executable, *script(draft)], check=True)
        draft.rename(folder)
    return folder
