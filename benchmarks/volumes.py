"""`check` on labels of 512x512x300, against nibabel with `np.unique`.

Run it as `python -m benchmarks.volumes [FOLDER]`. Both use one process, and count their CPU time.
"""

import sys
import tempfile
from pathlib import Path

import nibabel
import numpy as np

from benchmarks.measure import Command, measure

SHAPE, ORGANS = (300, 512, 512), 13
FILES = {"uint8": 24, "int16": 12, "float32": 6}
PEER = """
import pathlib, sys, nibabel, numpy
for path in sorted(pathlib.Path(sys.argv[1]).iterdir()):
    print(numpy.unique(numpy.asanyarray(nibabel.load(path).dataobj)))
"""


def organs(seed: int) -> np.ndarray:
    """Ellipsoids with rough surfaces, which fill about as much as the organs of an abdomen."""
    random = np.random.default_rng(seed)
    labels = np.zeros(SHAPE, np.uint8)
    for value in range(1, ORGANS + 1):
        radii = random.integers(15, 70, 3)
        corner = [random.integers(0, side - 2 * r) for side, r in zip(SHAPE, radii, strict=True)]
        z, y, x = np.ix_(*(np.linspace(-1, 1, 2 * radius, dtype="f4") for radius in radii))
        rough = 0.06 * np.sin(9 * z + value) * np.sin(7 * y) * np.cos(8 * x)
        box = tuple(slice(start, start + 2 * r) for start, r in zip(corner, radii, strict=True))
        labels[box][z**2 + y**2 + x**2 + rough < 0.9] = value
    return labels


def written(folder: Path, dtype: str) -> Path:
    folder.mkdir(parents=True, exist_ok=True)
    for case in range(FILES[dtype]):
        if not (path := folder / f"case_{case:02}.nii.gz").exists():
            voxels = organs(case).T.astype(dtype)
            nibabel.save(nibabel.Nifti1Image(voxels, np.diag([0.8, 0.8, 1.5, 1])), path)
    return folder


def main(work: Path) -> None:
    for dtype, files in FILES.items():
        folder = written(work / dtype / "labels", dtype)
        ours, theirs = measure(
            Command([sys.executable, "-m", "maskconv", "check", folder, "--workers", 1]),
            Command([sys.executable, "-c", PEER, folder]),
            repeats=3,
            cpu=True,
        )
        print(f"{files} labels of {dtype}: {theirs.seconds / ours.seconds:.1f} times as fast")
        for name, timing in (("maskconv check", ours), ("nibabel and np.unique", theirs)):
            runs = ", ".join(f"{seconds:.2f}" for seconds in timing.runs)
            print(f"  {name}: {runs} s, {timing.megabytes:.0f} MB", flush=True)


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as temporary:
        main(Path(sys.argv[1] if sys.argv[1:] else temporary))
