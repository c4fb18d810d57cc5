"""Faults that are planted in a real PyTorch training, and correct trainings that resemble them."""

import runpy
import warnings

import numpy as np
import pytest
from builders import need, paletted
from watching import (
    BINARY,
    FAULTS,
    OF_THE_LOSS,
    ONE,
    REDS,
    Planted,
    assert_named_by_command,
    line_of,
    python_without_maskconv,
    scenes,
    table,
    with_every_class,
    with_spot,
    with_void,
)

import maskconv
from maskconv.watch import probe


@pytest.fixture(autouse=True)
def torch():
    return need("torch")


@pytest.fixture(scope="module")
def python(tmp_path_factory):
    return python_without_maskconv(tmp_path_factory.mktemp("environment"))


@pytest.mark.parametrize("name", [name for name in FAULTS if name not in OF_THE_LOSS])
def test_a_fault_is_named_in_an_environment_without_maskconv(name, python):
    assert_named_by_command(name, python)


def train(*words, **options):
    """As in a notebook. A warning fails."""
    function = runpy.run_path("train.py")["train"]
    with warnings.catch_warnings():
        warnings.simplefilter("error", UserWarning)
        with maskconv.watch(**options):
            return function(*words)


IDS = table(7, 8, 11, 12, 26, 33)
MORE_FAULTS = {
    **{name: FAULTS[name] for name in OF_THE_LOSS},
    "own objects": FAULTS["bad padding"]._replace(words="bad_padding --batch object"),
    **{
        f"flat photos that hold the value too, {number}": Planted(
            "plain --batch flat",
            "value-out-of-range",
            (f"masks/scene{number}.png",),
            with_spot(9),
            [number],
        )
        for number in range(4)  # One of them is not the first of its batch.
    },
    "rare transform": Planted(
        "rare_bad_padding --epochs 20",
        "value-made-in-code",
        (line_of("mask[:4] = 250"), "Pad labels with 255"),
    ),
    "padding of a batch": Planted(
        "plain --batch padded", "value-made-in-code", ("collate_with_padding", "Pad labels")
    ),
    "padding with 255 and no ignore value": Planted(
        "padded_with_ignore --ignore -100", "wrong-ignore-index", ("made by add_border",)
    ),
    "void in one_hot": Planted(
        "plain --loss dice", "wrong-ignore-index", ("one_hot got 255", "set them to 0"), with_void
    ),
    "blended void": Planted(
        "smooth_resize", "value-made-in-code", ("smooth_resize", "nearest-neighbor"), with_void
    ),
    "blend by OpenCV": Planted(
        "smooth_resize_by_opencv", "invented-classes", ("masks/scene", line_of("(40, 40)"))
    ),
    "blend in the loop": Planted(
        "plain --loop resized", "invented-classes", ("between the loader",), table(0, 3, 3, 5, 5, 5)
    ),
    "one_hot in a worker": Planted(
        "encoded --workers 1",
        "value-out-of-range",
        ("scene5.png", "one_hot got 9"),
        with_spot(9),
        ONE,
    ),
    "blend into a class that is there": Planted(
        "smooth_resize --classes 3", "invented-classes", ("gains 1 along",), with_every_class
    ),
    "palette as gray": Planted(
        "as_gray",
        "palette-read-as-gray",
        ("masks/scene", "do not convert"),
        lambda mask: paletted(mask, REDS),
    ),
    "one channel of a color mask": Planted(
        "first_channel", "color-mask", ("masks/scene", "one of its channels"), table(*REDS)
    ),
    "color mask as it is": Planted("plain", "color-mask", ("(2, 64, 64, 3)",), table(*REDS)),
    "extra axis": Planted("extra_axis", "label-shape", ("extra_axis", "squeeze")),
    "scaled and left as fractions": Planted(
        "scaled --dtype float32", "label-type", ("to_tensor", "Do not divide")
    ),
    "lowered by 1": Planted(
        "lowered", "value-made-in-code", ("got -1", "from 0 by lowered", line_of("mask -= 1"))
    ),
    "lowered in the loop": Planted(
        "plain --loop lowered", "value-made-in-code", ("got -1", "between the loader and this loss")
    ),
    "mapped beyond the model": Planted(
        "id_mapping --classes 5", "too-few-outputs", ("from 33 by id_mapping", "to 6"), IDS
    ),
    "stray value before a table": Planted(
        "reduce_zero_label", "value-made-in-code", ("scene5.png", "from 40"), with_spot(40), ONE
    ),
    "scaled in one line": Planted("scaled_in_one_line", "labels-erased", ("scaled_in_one_line",)),
    "scaled with void": Planted("scaled", "labels-erased", ("only 0 and 1",), with_void),
    "scaled in the loop": Planted("plain --loop scaled", "labels-erased", ("between the loader",)),
    "binary mask of 0 and 1 scaled": Planted(
        "scaled --loss binary --dtype float32",
        "labels-erased",
        ("0 and 0.00392", "to_tensor"),
        table(0, 1, 1, 1, 1, 1),
    ),
    "255 in a binary loss": Planted(
        "plain --loss binary --dtype float32", "foreground-255", ("maskconv fix masks",), BINARY
    ),
    "place of a stray value below void": Planted(
        "void_as_background --loss dice",
        "value-out-of-range",
        ("scene5.png, x=20, y=30", "one_hot got 9", "maskconv fix masks", "--unsafe"),
        lambda mask: with_spot(9)(with_void(mask[::-1])[::-1]),
        ONE,
    ),
    "axis added in the loop": Planted(
        "plain --loop unsqueezed", "label-shape", ("dataset gives the right shape", "unsqueeze")
    ),
    "one output for cross-entropy": Planted(
        "scaled --classes 1", "too-few-outputs", ("num_classes to 2", "a binary loss"), BINARY
    ),
    "nearest without its keyword": Planted(
        "misplaced_nearest", "invented-classes", ("Without the word `interpolation=`",)
    ),
    "padding in a comprehension": Planted(
        "padded_in_a_list", "value-made-in-code", ("made by padded_in_a_list, at",)
    ),
    "foreground picked and then scaled": Planted(
        "foreground_scaled --loss binary --dtype float32",
        "labels-erased",
        ("The label from masks/scene", "holds 0 and 1"),
    ),
    "stray value where classes are missing": Planted(
        "plain --classes 21",
        "value-out-of-range",
        ("maskconv remap --num-classes 21 --map",),  # Without it, remap would close the gaps.
        with_spot(37),
        ONE,
    ),
    "foreground ignored": Planted("plain --classes 2", "foreground-255", ("never a 1",), BINARY),
}


@pytest.mark.parametrize("name", MORE_FAULTS)
def test_a_fault_raises_in_a_notebook(name, monkeypatch):
    monkeypatch.setattr(probe, "REPLAY_ROUNDS", 50 if name == "rare transform" else 2)
    with pytest.raises(maskconv.LabelError) as raised:
        train(*MORE_FAULTS[name].plant())
    MORE_FAULTS[name].assert_named([finding.to_dict() for finding in raised.value.findings])


CORRECT = {
    "plain": with_void,
    "padded_with_ignore": np.copy,
    "nearest_resize": with_void,
    "id_mapping": IDS,
    "color_mapping": table(*REDS),
    "reduce_zero_label --classes 5": np.copy,
    "scaled_and_restored": with_void,
    "scaled --loss binary --dtype float32": BINARY,
    "scaled --classes 2": BINARY,
    "soft_binary --loss binary --dtype float32": BINARY,
    "thresholded --classes 2": BINARY,
    "background_crop": np.copy,
    "scaled_background_crop --classes 2": np.copy,
    "drawn_boundary --classes 3": np.copy,
    "one_hot --dtype float32 --ignore -100": np.copy,
    "one_hot --dtype float32 --loss mixup": np.copy,
    "plain --loss smoothed": np.copy,
    "plain --loss dice": np.copy,
}


@pytest.mark.parametrize("words", CORRECT)
def test_a_correct_training_raises_no_alarm(words):
    scenes(CORRECT[words])
    assert len(train(*words.split())) == 12
