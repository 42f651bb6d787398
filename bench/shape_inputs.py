"""Seeded rows of key, tag and value.  Usage: shape_inputs.py KEYS FORM DIR ROWS SEED"""

import subprocess
import sys
from pathlib import Path

import numpy as np
import polars as pl

from generate import zipf


def rows(keys: str, count: int, rng: np.random.Generator) -> pl.DataFrame:
    many = max(count // 10, 1)
    numbers = {
        "distinct": lambda: rng.permutation(count),
        "ten": lambda: rng.integers(0, 10, count),
        "skewed": lambda: rng.integers(0, many, count) * rng.integers(0, 2, count),
        "usual": lambda: zipf(rng, many, count),
        "chinese": lambda: zipf(rng, many, count),
    }.get(keys, lambda: rng.integers(0, many, count))()
    columns = {
        "n": numbers,
        "tag": rng.integers(0, 100, count),
        "value": rng.integers(0, many, count),
    }

    number = pl.col("n")
    mixed = number * 2_654_435_761 % 2**32
    characters = pl.lit(pl.Series([chr(0x4E00 + offset) for offset in range(2048)]))
    key = {
        "integers": number.cast(pl.String),
        "urls": pl.format(
            "https://shop.example.org/catalogue/items/{}/view?id={}", number % 97, mixed
        ),
        "chinese": pl.concat_str(
            characters.gather(mixed // 2048**digit % 2048) for digit in range(3)
        ),
        "long": pl.format("{}", mixed).str.pad_end(10_000, "."),
    }.get(keys, pl.format("k{}", mixed))
    return pl.DataFrame(columns).select(key.alias("key"), "tag", "value")


def save(table: pl.DataFrame, form: str, folder: Path) -> None:
    """Writes `rows.FORM`, and for a join `rows.FORM.names`."""
    path = folder / f"rows.{form}"
    if form in ("sorted", "reversed"):
        table = table.sort("key", descending=form == "reversed")
    if form == "csv":
        table.write_csv(path)
    elif form == "jsonl":
        table.write_ndjson(path)
    elif form == "parquet":
        table.write_parquet(path)
    elif form == "tiny":
        path.mkdir()
        for number, piece in enumerate(table.iter_slices(100)):
            piece.write_csv(path / f"{number:06}", include_header=False, separator="\t")
    else:
        end = "\r\n" if form == "crlf" else "\n"
        text = table.write_csv(include_header=False, separator="\t", line_terminator=end).encode()
        packer = {"gz": "gzip", "zst": "zstd"}.get(form)
        path.write_bytes(subprocess.check_output(packer, input=text) if packer else text)
    if form == "tsv":
        names = table.select(pl.col("key").unique(maintain_order=True)).with_row_index()
        names = names.select("key", pl.format("name{}", "index").alias("name"))
        names.write_csv(f"{path}.names", include_header=False, separator="\t")


if __name__ == "__main__":
    keys, form, folder, count, seed = sys.argv[1:]
    Path(folder).mkdir(parents=True, exist_ok=True)
    table = rows(
        keys, max(int(count) // (500 if keys == "long" else 1), 1), np.random.default_rng(int(seed))
    )
    save(table, form, Path(folder))
