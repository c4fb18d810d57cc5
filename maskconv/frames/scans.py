"""A voxel grid's place in a patient, and the way from one such grid to another.

Voxels are an array of (slices, height, width), so its axes are the file's own in reverse. As a
mask, a volume is its slices one below the other.
"""

from __future__ import annotations

import itertools
from enum import Enum
from typing import Any, NamedTuple

import numpy as np
from msgspec import Struct
from numpy.typing import NDArray

Voxels = NDArray[Any]  # Channels, if there are any, are a last axis.
Matrix = NDArray[np.floating[Any]]  # 4x4
# Three rows of four, from a voxel's x, y and slice to its center. The world's axes point to the
# patient's right, front and head.
Affine = tuple[float, ...]

PLANES = ("axial", "coronal", "sagittal")
# The world's axis across the slices, down a picture and along it, as radiologists view them.
_WORLD_AXES = {"axial": (2, 1, 0), "coronal": (1, 2, 0), "sagittal": (0, 2, 1)}

# In voxels, at the worst corner. Headers hold 32-bit floats, or a few decimals.
_UNNOTICED = 0.01
_ROUNDING = 0.1
_SPACING = 1e-5  # nnU-Net stops at a larger relative difference.
_RIGHT_ANGLE = 5e-5  # SimpleITK refuses a NIfTI file with little more shear than this.
_NIFTI_FIELDS = 25
_SAMPLED = 100_000  # voxels


class ScanFrame(Struct, frozen=True, tag="scan", tag_field="kind"):
    shape: tuple[int, int, int]  # width, height, slices
    affine: Affine
    is_placed: bool = True  # Otherwise its file says at most how large a voxel is.
    rival: Affine | None = None  # Other programs read this one from the same NIfTI header.
    unit: float = 1.0  # in millimeters
    # The geometry as a NIfTI header has it, so that every program reads a new file as this one.
    nifti: tuple[float, ...] = ()

    @property
    def size(self) -> tuple[int, int]:
        """As a mask."""
        return self.shape[0], self.shape[1] * self.shape[2]

    @property
    def matrix(self) -> Matrix:
        return as_matrix(self.affine)

    @property
    def spacing(self) -> NDArray[np.float64]:
        """Along x, y and the slices, in the file's unit."""
        lengths: NDArray[np.float64] = np.linalg.norm(self.matrix[:3, :3], axis=0)
        return lengths

    @property
    def cosines(self) -> Matrix:
        """A column for each axis, of the length 1."""
        return self.matrix[:3, :3] / self.spacing

    @property
    def is_sheared(self) -> bool:
        return not np.allclose(self.cosines.T @ self.cosines, np.eye(3), atol=_RIGHT_ANGLE)

    @property
    def directions(self) -> str:
        """Where each axis points, as in RAS."""
        along = enumerate(_world_axes(self))
        return "".join(("LPI", "RAS")[bool(self.matrix[world, n] > 0)][world] for n, world in along)

    def stacked(self, mask: NDArray[Any]) -> Voxels:
        return mask.reshape(self.shape[::-1])


def as_matrix(affine: Affine) -> Matrix:
    return np.array([*affine, 0, 0, 0, 1], float).reshape(4, 4)


def as_affine(matrix: NDArray[Any]) -> Affine:
    """Raises ValueError for one that places no grid."""
    if not np.isfinite(matrix).all() or np.linalg.matrix_rank(matrix[:3, :3]) < 3:
        raise ValueError("its header gives the voxels no size or no direction")
    return tuple((matrix[:3].astype(float) + 0.0).reshape(-1).tolist())


def is_usable(frame: ScanFrame) -> bool:
    """For one from a record, which may have been edited."""
    try:
        as_affine(frame.matrix)
    except ValueError:
        return False
    return min(frame.shape) > 0 and len(frame.nifti) in (0, _NIFTI_FIELDS)


def unplaced(shape: tuple[int, int, int], spacing: Any, unit: float = 1.0) -> ScanFrame:
    """Where ITK and 3D Slicer put a volume that has no place."""
    matrix = np.diag([-spacing[0], -spacing[1], spacing[2], 1])
    return ScanFrame(shape, as_affine(matrix), is_placed=False, unit=unit)


def as_mask(voxels: Voxels) -> NDArray[Any]:
    return np.ascontiguousarray(voxels).reshape(-1, voxels.shape[2])


def _world_axes(frame: ScanFrame) -> tuple[int, ...]:
    """The nearest for each of the grid's axes."""
    cosines = np.abs(frame.cosines)
    return max(itertools.permutations(range(3)), key=lambda axes: cosines[axes, range(3)].sum())


def _axes_of(frame: ScanFrame, plane: str) -> list[int]:
    return list(map(_world_axes(frame).index, _WORLD_AXES[plane]))


def in_plane(voxels: Voxels, frame: ScanFrame, plane: str) -> Voxels:
    """A view with that plane's slices first, each upright. They keep the file's numbers."""
    world_axes = _world_axes(frame)
    own = _axes_of(frame, plane)
    turned = voxels.transpose(*(2 - axis for axis in own), *range(3, voxels.ndim))
    down, along = (-1 if frame.matrix[world_axes[n], n] > 0 else 1 for n in own[1:])
    return turned[:, ::down, ::along]


def plane_shape(frame: ScanFrame, plane: str) -> tuple[int, ...]:
    """That of `in_plane`."""
    return tuple(frame.shape[axis] for axis in _axes_of(frame, plane))


class Match(Enum):
    SAME = "Every program pairs the same voxels."
    EXACT = "Flips, exchanged axes and a margin turn one grid into the other."
    NEAR = "The labels lie in the scan, but its voxels are others."
    APART = "Most of the labels lie outside the scan."
    PLACELESS = "The label's header does not say where it lies."
    BORROWED = "The label has the scan's header and another shape, as a script leaves it."
    TWO_WAYS = "The two forms in a header lay the label on the scan differently."


class Fit(NamedTuple):
    match: Match
    matrix: Matrix  # from a voxel of the label to one of the scan


def fit(labels: Voxels, own: ScanFrame, scan: ScanFrame) -> Fit:
    """How these labels lie on a scan. 0 is no label."""
    ways = [
        np.linalg.solve(as_matrix(theirs), as_matrix(ours))
        for ours in (own.affine, own.rival or own.affine)
        for theirs in (scan.affine, scan.rival or scan.affine)
    ]
    if own.shape == scan.shape and _is_same(own, scan, ways[0], ways[-1]):
        return Fit(Match.SAME, np.eye(4))
    exact = [way.round() for way in ways if _is_exact(way, own.shape)]
    if _has_no_place(own) and not any(_fills(way, own, scan) for way in exact):
        return Fit(Match.PLACELESS, ways[0])
    # With the scan's own shape and a shift, the header is as likely wrong as the voxels are.
    is_as_large = sorted(own.shape) == sorted(scan.shape)
    if own.shape != scan.shape and (is_as_large or own.nifti) and _is_identity(ways[0], own):
        # Hardly any crop begins at the very corner. The last slices may well be missing, though.
        has_same_slices = own.shape[:2] == scan.shape[:2]
        return Fit(Match.NEAR if has_same_slices else Match.BORROWED, ways[0])
    exact = [way for way in exact if _fills(way, own, scan) or not is_as_large]
    exact = [way for way in exact if _loses_nothing(labels, way, scan)]
    if exact and all(np.array_equal(way, exact[0]) for way in exact):
        return Fit(Match.EXACT, exact[0])
    if exact or distance(ways[0], ways[-1], own.shape) > _ROUNDING:
        return Fit(Match.TWO_WAYS, ways[0])
    return Fit(Match.NEAR if _lies_in(labels, ways[0], scan) else Match.APART, ways[0])


def is_same_grid(one: ScanFrame, other: ScanFrame) -> bool:
    way = np.linalg.solve(other.matrix, one.matrix)
    return one.shape == other.shape and _is_identity(way, one)


def _is_identity(way: Matrix, own: ScanFrame) -> bool:
    return distance(way, np.eye(4), own.shape) <= _ROUNDING


def _is_same(own: ScanFrame, scan: ScanFrame, *ways: Matrix) -> bool:
    if not (own.is_placed or scan.is_placed or own.nifti):
        return True  # Most programs save a stack of labels without its spacing.
    has_spacing = np.allclose(own.spacing, scan.spacing, _SPACING, 0)
    return has_spacing and all(distance(way, np.eye(4), own.shape) <= _UNNOTICED for way in ways)


def _has_no_place(frame: ScanFrame) -> bool:
    """A script that saves a bare array gives it voxels of 1 mm, at the origin."""
    return not frame.is_placed or np.array_equal(np.abs(frame.matrix), np.eye(4))


def _corners(shape: tuple[int, int, int]) -> NDArray[Any]:
    """A column for each. A single slice counts as two, so that its direction matters."""
    return np.array(list(itertools.product(*((0, max(1, n - 1)) for n in shape), [1]))).T


def distance(one: Matrix, other: Matrix, shape: tuple[int, int, int]) -> float:
    """The farthest that the two put a voxel apart, along any axis."""
    return float(np.abs((one - other) @ _corners(shape)).max())


def _is_exact(way: Matrix, shape: tuple[int, int, int]) -> bool:
    steps = way.round()[:3, :3]
    keeps_voxels = np.array_equal(steps @ steps.T, np.eye(3))
    return keeps_voxels and distance(way, way.round(), shape) <= _ROUNDING


def _turned(voxels: Voxels, way: Matrix) -> tuple[Voxels, NDArray[Any]]:
    """A view along the scan's axes, and where its first voxel lies in the scan's array."""
    own = np.abs(way[:3, :3]).argmax(axis=1)[::-1]
    signs = way[[2, 1, 0], own].astype(int)
    turned = voxels.transpose(*(2 - own), *range(3, voxels.ndim))
    starts = way[2::-1, 3].astype(int) - (signs < 0) * (np.array(turned.shape[:3]) - 1)
    return turned[:: signs[0], :: signs[1], :: signs[2]], starts


def _fills(way: Matrix, own: ScanFrame, scan: ScanFrame) -> bool:
    turned, starts = _turned(np.broadcast_to(0, own.shape[::-1]), way)
    return turned.shape == scan.shape[::-1] and not starts.any()


def _shared(voxels: Voxels, way: Matrix, scan: ScanFrame) -> tuple[Voxels, tuple[slice, ...]]:
    """The voxels that lie in the scan, and their place in its array."""
    turned, starts = _turned(voxels, way)
    firsts = starts.clip(0, scan.shape[::-1])
    ends = (starts + turned.shape[:3]).clip(firsts, scan.shape[::-1])
    own = map(slice, (firsts - starts).clip(0), (ends - starts).clip(0))
    return turned[tuple(own)], tuple(map(slice, firsts, ends))


def _loses_nothing(labels: Voxels, way: Matrix, scan: ScanFrame) -> bool:
    kept, _ = _shared(labels, way, scan)
    return kept.size == labels.size or np.count_nonzero(kept) == np.count_nonzero(labels)


def _lies_in(labels: Voxels, way: Matrix, scan: ScanFrame) -> bool:
    step = max(1, round((np.count_nonzero(labels) / _SAMPLED) ** (1 / 3)))
    slices, ys, xs = np.nonzero(labels[::step, ::step, ::step])[:3]
    places = (np.column_stack([xs, ys, slices]) * step @ way[:3, :3].T + way[:3, 3]).round()
    inside = ((places >= 0) & (places < scan.shape)).all(axis=1)
    return bool(2 * np.count_nonzero(inside) >= len(places))


def moved(voxels: Voxels, found: Fit, scan: ScanFrame, fill: int = 0) -> Voxels:
    """On the scan's grid. Unless the fit is exact, each of its voxels takes the nearest label."""
    if found.match is Match.SAME:
        return voxels
    result = np.full((*scan.shape[::-1], *voxels.shape[3:]), fill, voxels.dtype)
    if found.match is Match.EXACT:
        kept, place = _shared(voxels, found.matrix, scan)
        result[place] = kept
        return result
    from scipy.ndimage import affine_transform

    back = np.linalg.inv(found.matrix)
    for layer in np.ndindex(voxels.shape[3:]):
        affine_transform(
            voxels[(..., *layer)],
            back[2::-1, 2::-1],
            back[2::-1, 3],
            output=result[(..., *layer)],
            order=0,
            mode="grid-constant",
            cval=fill,
        )
    return result
