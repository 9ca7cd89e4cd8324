"""Usage: python examples/spots.py DIRECTORY

Finds the bright spots of a uint16 volume in Zarr, on a dask cluster of two local processes. The
directory gets a made-up volume, the results, and a picture of one plane before and after.
"""

import sys
from pathlib import Path
from typing import Any

import dask.array
import numpy as np
import zarr
from distributed import Client
from PIL import Image

import tilepool
from tilepool import ndimage

da: Any = dask.array  # which has few types
CHUNKS = 64, 256, 256


@tilepool.fuse
def find_spots(volume: tilepool.Value) -> tuple[tilepool.Value, tilepool.Value]:
    """One plan for each chunk, with one exchange of halos for all three filters."""
    level = ndimage.white_tophat(volume, (5, 15, 15))
    smooth = ndimage.gaussian_filter(level, (1, 1.5, 1.5))
    return smooth, (smooth == ndimage.maximum_filter(smooth, 5)) & (smooth > 1500)


def analyse(volume: Any) -> dict[str, Any]:
    """The results are lazy if the volume is."""
    smooth, peaks = find_spots(volume)
    levels = [smooth, *tilepool.pyramid(smooth, 3)]
    return {"peaks": peaks} | {f"level{number}": each for number, each in enumerate(levels)}


def save(directory: Path, arrays: dict[str, Any]) -> None:
    """In one computation, so that each chunk is read and filtered once."""
    targets = [
        zarr.create_array(
            directory / f"{name}.zarr",
            shape=array.shape,
            dtype=array.dtype,
            chunks=array.chunksize,
            compressors=None,
            overwrite=True,
        )
        for name, array in arrays.items()
    ]
    da.store(list(arrays.values()), targets, lock=False)


def load(directory: Path, name: str) -> Any:
    return da.from_zarr(directory / f"{name}.zarr")


def _made_up_chunk(block_id: tuple[int, ...]) -> Any:
    """Blurred points, with noise, on a background that is brighter than they are."""
    dice = np.random.default_rng(block_id)
    points = np.zeros(CHUNKS, np.float32)
    points.flat[dice.integers(points.size, size=500)] = dice.uniform(3e5, 6e5, 500)
    chunk = ndimage.gaussian_filter(points, (1.5, 2, 2))
    y, x = np.ogrid[: CHUNKS[1], : CHUNKS[2]]
    chunk += (8000 + 5000 * np.sin(x * np.pi / 128) * np.cos(y * np.pi / 128)).astype(np.float32)
    return chunk.astype(np.uint16) + dice.integers(1024, size=CHUNKS, dtype=np.uint16)


def made_up_volume(grid: tuple[int, int, int]) -> Any:
    """With this many chunks along each axis."""
    chunks = [(size,) * count for size, count in zip(CHUNKS, grid, strict=True)]
    return da.map_blocks(_made_up_chunk, chunks=chunks, meta=np.empty((0, 0, 0), np.uint16))


def _grey(plane: Any) -> Any:
    return np.interp(plane, (plane.min(), plane.max()), (0, 255)).astype(np.uint8)


def draw(directory: Path, z: int = 32) -> None:
    """Rings mark the peaks within two planes."""
    crop = np.s_[:256, :256]
    before, after = (_grey(load(directory, name)[z][crop].compute()) for name in ("raw", "level0"))
    near = load(directory, "peaks")[z - 2 : z + 3].any(0)[crop].compute()
    radii = np.hypot(*np.ogrid[-7:8, -7:8])
    marked = np.stack([after] * 3, -1)
    marked[ndimage.binary_dilation(near, abs(radii - 6.5) < 0.5)] = 255, 160, 0
    Image.fromarray(before).save(directory / "spots_before.png", optimize=True)
    Image.fromarray(marked).save(directory / "spots_after.png", optimize=True)


def local_cluster() -> Any:
    """On loopback, with no dashboard. Each process has one thread of tilepool's."""
    client: Any = Client
    return client(n_workers=2, threads_per_worker=1, host="127.0.0.1", dashboard_address=None)


def main(directory: Path) -> None:
    with local_cluster():
        save(directory, {"raw": made_up_volume((4, 2, 2))})
        save(directory, analyse(load(directory, "raw")))
        print(load(directory, "peaks").sum().compute(), "spots")
        draw(directory)


if __name__ == "__main__":
    if len(sys.argv) != 2:
        sys.exit(__doc__)
    main(Path(sys.argv[1]))
