"""Small scans and their labels, saved by nibabel and pynrrd as people's scripts save them."""

import zlib
from pathlib import Path

import numpy as np
from builders import need

SHAPE = (20, 16, 9)  # x, y and slices, as nibabel has them
# Oblique, with a spacing of its own along each axis.
_TURN = np.array([[0.96, -0.28, 0], [0.28, 0.96, 0], [0, 0, 1]])
AFFINE = np.eye(4)
AFFINE[:3] = np.column_stack([_TURN * [-0.8, 1.1, 2.5], [31.5, -12.25, 140]])


def organs(values=(1, 2), shape=SHAPE, shift=0):
    """Boxes that no flip or turn leaves alike."""
    labels = np.zeros(shape, np.uint8)
    for number, value in enumerate(values):
        labels[2 + shift % 4 + 5 * number :, 3 + number :, 1 + number :][:4, : 6 + number, :4] = (
            value
        )
    return labels


def nifti(path, voxels, affine=AFFINE, change=None):
    nibabel = need("nibabel")
    image = nibabel.Nifti1Image(voxels, affine, dtype=voxels.dtype)
    if change:
        change(image)
    Path(path).parent.mkdir(parents=True, exist_ok=True)
    nibabel.save(image, path)
    return str(path)


def nrrd_file(path, voxels, affine=AFFINE, **fields):
    lps = np.diag([-1, -1, 1, 1]) @ affine
    layers = voxels.ndim - 3
    header = {
        "space": "left-posterior-superior",
        "space directions": np.vstack([np.full((layers, 3), np.nan), lps[:3, :3].T]),
        "space origin": lps[:3, 3],
        "kinds": ["list"] * layers + ["domain"] * 3,
    }
    Path(path).parent.mkdir(parents=True, exist_ok=True)
    need("nrrd").write(str(path), voxels, header | fields)
    return str(path)


def volume(path, voxels, affine=AFFINE):
    return (nifti if ".nii" in str(path).lower() else nrrd_file)(path, voxels, affine)


def noise(path, shape=SHAPE):
    """Each path gets another."""
    random = np.random.default_rng(zlib.crc32(Path(path).as_posix().encode()))
    return random.integers(-1000, 1000, shape).astype(np.int16)


def scan(path, affine=AFFINE, shape=SHAPE):
    return volume(path, noise(path, shape), affine)


def segmentation(path, layers, segments, affine=AFFINE):
    """`segments` has each name with its layer and its value."""
    fields = {}
    for number, (name, (layer, value)) in enumerate(segments.items()):
        own = {"ID": f"Segment_{number}", "Name": name, "Layer": layer, "LabelValue": value}
        own["Extent"] = "0 3 0 3 0 3"
        fields |= {f"Segment{number}_{key}": str(text) for key, text in own.items()}
    return nrrd_file(path, np.stack(layers) if layers[1:] else layers[0], affine, **fields)


def moved(x, y, z, affine=AFFINE):
    """The affine of a grid that starts at that voxel."""
    shift = np.eye(4)
    shift[:3, 3] = x, y, z
    return affine @ shift


def voxels_of(path):
    if ".nii" in str(path):
        return np.asarray(need("nibabel").load(path, mmap=False).dataobj)
    return need("nrrd").read(str(path))[0]


def place_of(path):
    """As SimpleITK reads it."""
    image = need("SimpleITK").ReadImage(str(path))
    return [*image.GetSize(), *image.GetSpacing(), *image.GetOrigin(), *image.GetDirection()]


def lies_on(label, scan_path):
    if ".nii" in str(label) and ".nii" in str(scan_path):
        ours, theirs = (need("nibabel").load(path).affine for path in (label, scan_path))
        if not np.array_equal(ours, theirs):
            return False
    return np.allclose(place_of(label), place_of(scan_path), atol=1e-5)


def cases(folder="data", number=3, suffix=".nii.gz", values=(1, 2)):
    for case in range(number):
        scan(f"{folder}/images/case_{case}{suffix}")
        volume(f"{folder}/labels/case_{case}{suffix}", organs(values, shift=case % 3))
    return folder
