"""Checks the tadpole command, given as the argument, against the libraries that own each format."""

import subprocess
import sys
import tempfile
from pathlib import Path

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.parquet as pq
import safetensors
import safetensors.numpy
from numpy.testing import assert_array_equal, assert_equal
from numpy.typing import NDArray

HERE = Path(__file__).parent


def cast(source: Path | str, output: Path, *flags: str) -> Path:
    subprocess.run([sys.argv[1], "cast", source, "-o", output, *flags], check=True)
    return output


def they_read_ours(scratch: Path) -> None:
    for name, want in np.load(HERE / "want.npz").items():
        source = f"{HERE}/want.npz:{name}"
        cast(source, scratch / f"x.npz:{name}")
        assert_array_equal(np.load(scratch / "x.npz")[name], want, strict=True)
        cast(source, scratch / f"x.safetensors:{name}")
        assert_array_equal(safetensors.numpy.load_file(scratch / "x.safetensors")[name], want, strict=True)
        for extension, delimiter in ("csv", ","), ("tsv", "\t"):
            if want.size > 0:
                table = pd.read_csv(cast(source, scratch / f"x.{extension}"), sep=delimiter, header=None, float_precision="round_trip")
                assert_array_equal(table.to_numpy().astype(want.dtype).reshape(want.shape), want)

    output = cast(f"{HERE}/want.npz:vectors", scratch / "x.safetensors", "--dtype", "bfloat16")
    [(_, tensor)] = safetensors.deserialize(output.read_bytes())
    assert_equal(tensor["dtype"], "BF16")
    widened = (np.frombuffer(tensor["data"], "<u2").astype("<u4") << 16).view("<f4")
    assert_array_equal(widened.reshape(tensor["shape"]), np.load(HERE / "want.npz")["vectors"])

    pq.write_table(pa.table({"=1+1": [1.0], "a;b": [2.0], "2024": [3.0]}), scratch / "names.parquet")
    assert_equal(list(pd.read_csv(cast(scratch / "names.parquet", scratch / "x.csv"))), ["'=1+1", "a;b", "'2024"])


def we_read_theirs(scratch: Path) -> None:
    """Covers what is too large to commit: many pages, full dictionaries, and tables wider than the cache."""
    rng = np.random.default_rng(2)
    path, output = scratch / "x.parquet", scratch / "x.npy"
    vectors = rng.normal(size=(6000, 768)).astype("float32")
    for codec in "snappy", "zstd":
        pq.write_table(pa.table({"v": pa.FixedSizeListArray.from_arrays(vectors.ravel(), 768)}), path, compression=codec, row_group_size=3500)
        assert_array_equal(np.load(cast(path, output)), vectors, strict=True)
        assert_array_equal(np.load(cast(path, output, "--transpose", "1,0", "--max-memory", "16MiB")), vectors.T, strict=True)

    pq.write_table(pq.read_table(path)[:0], scratch / "no-lists.parquet")
    pd.DataFrame({"v": list(vectors[:1])})[:0].to_parquet(scratch / "no-type.parquet")
    cast(scratch / "no-lists.parquet", output, str(path), str(scratch / "no-type.parquet"))
    assert_array_equal(np.load(output), vectors, strict=True)

    wide = rng.normal(size=(20_000, 200))
    pd.DataFrame(wide).rename(columns=str).to_parquet(path)
    assert_array_equal(np.load(cast(path, output)), wide, strict=True)

    steps: NDArray[np.int64] = np.cumsum(rng.integers(-1000, 1000, 100_000))
    for dtype in "int32", "int64":
        for encoding in "DELTA_BINARY_PACKED", "BYTE_STREAM_SPLIT":
            pq.write_table(pa.table({"n": steps.astype(dtype)}), path, use_dictionary=False, column_encoding=encoding)
            assert_array_equal(np.load(cast(f"{path}:n", output)), steps.astype(dtype), strict=True)

    np.savez(scratch / "large.npz", vectors)
    assert_array_equal(np.load(cast(scratch / "large.npz", output)), vectors, strict=True)


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as folder:
        they_read_ours(Path(folder))
        we_read_theirs(Path(folder))
