"""Volumes against the real nnU-Net, and their distances against MONAI's."""

import json
import os
import shlex
import sys
from pathlib import Path

import numpy as np
import pytest
import tifffile
from builders import errors, load_json, need, run
from volume_data import AFFINE, moved, nifti, noise, organs, scan, segmentation, volume

import maskconv

SHAPE = (32, 32, 16)
NAME = "Dataset007_Organs"
STEP = """
import json, math, numpy, os, torch
from nnunetv2.training.nnUNetTrainer.nnUNetTrainer import nnUNetTrainer

numpy.random.seed(0)
torch.manual_seed(0)
folder = os.path.join(os.environ["nnUNet_preprocessed"], "Dataset007_Organs")
plans, dataset = (json.load(open(f"{folder}/{n}.json")) for n in ("nnUNetPlans", "dataset"))
plans["continue_training"] = False
trainer = nnUNetTrainer(plans, "3d_fullres", 4, dataset, torch.device("cpu"))
trainer.on_train_start()
loss = float(trainer.train_step(next(trainer.dataloader_train))["loss"])
print("finite:", math.isfinite(loss), "val:", json.dumps(sorted(trainer.do_split()[1])))
"""


def from_nifti():
    """Two channels, sparse ids, void, and labels that are flipped or scaled."""
    for case in range(6):
        for channel in ("t1", "flair"):
            scan(f"data/p{case}/p{case}_{channel}.nii.gz", shape=SHAPE)
        labels = organs((1, 4, 255), SHAPE, shift=case)
        flip = moved(31, 0, 0) @ np.diag([-1, 1, 1, 1])
        path = f"data/p{case}/p{case}_seg.nii.gz"
        nifti(path, labels[::-1], flip) if case % 2 else nifti(path, labels.astype("f4") + 0.004)
    return {"source": "ids"}


def from_slicer():
    for case in range(6):
        scan(f"data/p{case}.nrrd", shape=SHAPE)
        layers = [organs(values, SHAPE, shift=case)[2:, 3:, 1:] for values in ([1, 2], [0, 0, 1])]
        names = {"liver": (0, 1), "spleen": (0, 2), "cyst": (1, 1)}
        segmentation(f"data/p{case}.seg.nrrd", layers, names, moved(2, 3, 1))
    return {}


def tilted():
    sheared = AFFINE @ [[1, 0, 0, 0], [0, 1, 0.4, 0], [0, 0, 1, 0], [0, 0, 0, 1]]
    for case in range(6):
        scan(f"data/images/p{case}.nii", sheared, SHAPE)
        volume(f"data/labels/p{case}.nrrd", organs(shape=SHAPE, shift=case), sheared)
    return {}


def from_stacks():
    Path("data").mkdir()
    for case in range(6):
        tifffile.imwrite(f"data/p{case}.tif", noise(str(case), SHAPE).T)
        tifffile.imwrite(f"data/p{case}_mask.tif", organs(shape=SHAPE, shift=case).T)
    return {}


@pytest.mark.parametrize("save", [from_nifti, from_slicer])
def test_nnunet_verifies_and_preprocesses_without_a_warning_and_takes_a_step(save):
    need("nnunetv2")
    report = maskconv.convert("data", f"raw/{NAME}", trainer="nnunet", **save())
    assert not errors(report)
    kinds = ("raw", "preprocessed", "results")
    environment = os.environ | {f"nnUNet_{kind}": os.path.abspath(kind) for kind in kinds}
    program, *words = shlex.split(report.next_steps[1])
    words += ["-c", "3d_fullres", "-np", 1, "-npfp", 1]
    result = run(Path(sys.executable).with_name(program), *words, env=environment)
    log = (result.stdout + result.stderr).lower()
    assert result.returncode == 0 and "verify_dataset_integrity done" in log, log
    assert "warning" not in log and "error:" not in log, log
    result = run(sys.executable, "-c", STEP, env=environment | {"nnUNet_n_proc_DA": "0"})
    fold = load_json(f"raw/{NAME}/splits_final.json")[4]
    assert f"finite: True val: {json.dumps(fold['val'])}" in result.stdout, result.stderr


@pytest.mark.parametrize("save", [tilted, from_stacks])
def test_its_other_readers_take_our_folder(save, capsys):
    checks = need("nnunetv2.experiment_planning.verify_dataset_integrity")
    assert not errors(maskconv.convert("data", "out", trainer="nnunet", **save()))
    settings = load_json("out/dataset.json")
    reader = checks.determine_reader_writer_from_dataset_json(settings)
    label, scan_path = (
        f"out/{n}{settings['file_ending']}" for n in ("labelsTr/p1", "imagesTr/p1_0000")
    )
    assert checks.check_cases([scan_path], label, 1, reader)
    assert np.array_equal(reader().read_seg(label)[0][0].T, organs(shape=SHAPE, shift=1))
    assert "warning" not in capsys.readouterr().out.lower()


def blobs(random, shape):
    from scipy.ndimage import gaussian_filter

    return gaussian_filter(random.normal(size=(4, *shape)), (0, 2, 2, 2)).argmax(0).astype("u1")


def assert_equal_to_monai(truth, predicted, affine):
    metrics, torch = need("monai.metrics"), need("torch")
    nifti("truth/a.nii.gz", truth, affine)
    nifti("predicted/a.nii.gz", predicted, affine)
    (item,) = maskconv.compare("truth", "predicted", source="index").comparison.items
    values = sorted(set(np.unique(truth)) & set(np.unique(predicted)) - {0})
    ours, theirs = (
        torch.tensor(np.stack([v == n for n in values]))[None] for v in (predicted, truth)
    )
    spacing = np.linalg.norm(affine[:3, :3], axis=0).tolist()
    hd95 = metrics.compute_hausdorff_distance(ours, theirs, True, percentile=95, spacing=spacing)
    dice = metrics.compute_dice(ours, theirs)
    assert hd95.max() > 0
    assert [item.hd95[f"class_{n}"] for n in values] == pytest.approx(hd95[0].tolist(), rel=1e-5)
    assert [item.dice[f"class_{n}"] for n in values] == pytest.approx(dice[0].tolist(), rel=1e-5)


@pytest.mark.parametrize("seed", range(12))
def test_the_distances_equal_those_of_monai(seed):
    need("monai")
    random = np.random.default_rng(seed)
    shape = random.integers(3, 40, 3)
    truth = blobs(random, shape)
    predicted = np.roll(truth, (2, -1), (0, 2)) if seed % 2 else blobs(random, shape)
    assert_equal_to_monai(truth, predicted, AFFINE)


def test_the_same_for_real_organs(corpus):
    image = need("nibabel").load(corpus.parent / "more-corpus/nifti/example_seg_fast.nii.gz")
    truth = np.asarray(image.dataobj)
    assert_equal_to_monai(truth, np.roll(truth, (2, 1), (1, 2)), image.affine)
