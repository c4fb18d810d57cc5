"""Our reader against MMEngine's own, on every config that mmseg and mmdet ship."""

import importlib.util
from pathlib import Path

import pytest
from builders import need, write
from mmengine_configs import EXAMPLES, differences

from maskconv.trainers.python_config.reader import read_config

DATA_KEYS = {
    *("num_classes", "num_things_classes", "num_stuff_classes", "out_channels", "class_weight"),
    *("ignore_index", "seg_pad_val", "reduce_zero_label", "metainfo", "classes"),
    *("dataset", "datasets", "data_root", "data_prefix", "ann_file"),
    *("img_suffix", "seg_map_suffix"),
}


def keys_in(value):
    if isinstance(value, dict):
        return set(value).union(*map(keys_in, value.values()))
    return set().union(*map(keys_in, value)) if isinstance(value, list | tuple) else set()


@pytest.mark.parametrize(("package", "at_least"), [("mmseg", 750), ("mmdet", 800)])
def test_every_shipped_config_is_read_as_mmengine_reads_it(package, at_least):
    need(package)
    config = need("mmengine").Config
    folder = Path(importlib.util.find_spec(package).origin).parent / ".mim/configs"
    compared, wrong, unknown = 0, [], []
    for path in sorted(folder.rglob("*.py")):
        try:
            theirs = config.fromfile(path, import_custom_modules=False).to_dict()
        except (OSError, ImportError, KeyError, TypeError, AttributeError, NameError):
            continue  # A few are broken, or need a package or a data file that is not here.
        compared += 1
        for keys, real, is_unknown in differences(read_config(str(path)).tree, theirs):
            if not is_unknown:
                wrong.append((path.name, keys, real))
            elif DATA_KEYS & {*keys, *keys_in(real)}:
                unknown.append(path)
    print(f"{package}: {compared} configs, {len(set(unknown))} with an unknown data setting")
    assert compared >= at_least
    assert wrong == []
    assert len(set(unknown)) <= 0.02 * compared


@pytest.mark.parametrize("name", EXAMPLES)
def test_mmengine_gives_what_the_examples_expect(name):
    config = need("mmengine").Config
    files, expected = EXAMPLES[name]
    for file, text in files.items():
        write(file, text)
    theirs = config.fromfile("main.py").to_dict()
    assert {key: theirs[key] for key in expected} == expected


def test_a_base_in_an_installed_package():
    need("mmdet")
    base = "mmdet::mask_rcnn/mask-rcnn_r50_fpn_1x_coco.py"
    head = "dict(roi_head=dict(bbox_head=dict(num_classes=2)))"
    path = write("main.py", f"_base_ = {base!r}\nmodel = {head}")
    assert read_config(path).tree == need("mmengine").Config.fromfile(path).to_dict()
