"""The usual scripts for whole jobs, on files in the current folder: python -m peers.jobs NAME."""

import sys
from importlib.metadata import version

import numpy as np

COLUMNS = 768


def quantize() -> None:
    np.save("theirs.npy", np.packbits(np.load("x.npy") > 0, axis=1))


def center() -> None:
    x = np.load("x.npy")
    np.save("theirs.npy", np.packbits(x > x.mean(axis=0), axis=1))


def standardize() -> None:
    from sklearn.preprocessing import StandardScaler  # the other scripts must not pay for this import

    np.save("theirs.npy", StandardScaler().fit_transform(np.load("x.npy")))


def make(mib: str) -> None:
    """Writes an input of about this size."""
    rows = (int(mib) << 20) // (4 * COLUMNS)
    block = np.random.default_rng(0).standard_normal((4099, COLUMNS), np.float32)
    with open("x.npy", "wb") as file:
        np.lib.format.write_array_header_1_0(file, {"descr": "<f4", "fortran_order": False, "shape": (rows, COLUMNS)})
        file.writelines(block[: rows - start].data for start in range(0, rows, len(block)))


def check(script: str) -> None:
    """Fails unless Tadpole wrote what the script did. Prints the script's library."""
    ours, theirs = np.load("ours.npy", mmap_mode="r"), np.load("theirs.npy", mmap_mode="r")
    same = ours.shape == theirs.shape and ours.dtype == theirs.dtype
    if script == "standardize":
        same = same and np.allclose(ours[::-61], theirs[::-61], rtol=1e-5, atol=1e-5)
    else:
        # NumPy's mean is a float32 sum, so a value next to it may fall on the other side.
        same = same and np.mean(ours != theirs) <= (1e-3 if script == "center" else 0)
    if not same:
        sys.exit("Tadpole and the script wrote different results")
    print(f"scikit-learn {version('scikit-learn')}" if script == "standardize" else f"NumPy {np.__version__}")


if __name__ == "__main__":
    globals()[sys.argv[1]](*sys.argv[2:])
