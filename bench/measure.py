"""Runs one command in a fresh folder, and takes its time, peak memory and output checksum."""

import hashlib
import os
import subprocess
import tempfile
import time
from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from pathlib import Path

# Outputs go to memory by default, so that the disk's noise stays out.
SCRATCH = Path("/dev/shm")


@dataclass(frozen=True)
class Tool:
    """A command that writes the file or folder `out` in its current folder."""

    command: Sequence[str | Path]
    reports_time: bool = False  # A Python peer prints its time, without that of its imports.
    may_fail: bool = False
    environment: dict[str, str] = field(default_factory=dict)
    scratch: Path = SCRATCH

    def given(self, *flags: str) -> "Tool":
        return replace(self, command=[*self.command, *flags])


@dataclass(frozen=True)
class Trial:
    seconds: float
    cpu_seconds: float
    mebibytes: float
    output_bytes: int
    digest: str


def run(tool: Tool, any_order: bool = False) -> Trial | None:
    """Returns None if a tool that may fail did so."""
    with tempfile.TemporaryDirectory(dir=tool.scratch) as folder:
        environment = {**os.environ, "LC_ALL": "C", "XDG_STATE_HOME": f"{folder}/state"}
        # GNU time is small, whereas a child of this process would start with its peak memory.
        timed = ["/usr/bin/time", "--output=usage", "--format=%M %U %S", *tool.command]
        start = time.perf_counter()
        done = subprocess.run(
            timed, cwd=folder, env=environment | tool.environment, capture_output=True, text=True
        )
        seconds = time.perf_counter() - start
        if done.returncode and tool.may_fail:
            return None
        if done.returncode:
            raise SystemExit(f"{done.stderr}\nfailed: {tool.command}")

        kibibytes, user, system = map(float, Path(folder, "usage").read_text().split())
        output = Path(folder, "out")
        parts = sorted(output.glob("part-*")) if output.is_dir() else [output]
        return Trial(
            float(done.stdout) if tool.reports_time else seconds,
            user + system,
            kibibytes / 1024,
            sum(part.stat().st_size for part in parts),
            digest_in_any_order(parts) if any_order else digest(parts),
        )


def digest(parts: list[Path]) -> str:
    hasher = hashlib.sha1()
    for part in parts:
        with part.open("rb") as file:
            while block := file.read(1 << 20):
                hasher.update(block)
    return hasher.hexdigest()


def digest_in_any_order(parts: list[Path]) -> str:
    """Also ignores the tab that Hadoop puts after a key with no value."""
    script = r"""cat "$@" | sed 's/\t$//' | LC_ALL=C sort -S 2G | sha1sum"""
    return subprocess.check_output(["bash", "-c", script, "-", *parts], text=True).split()[0]
