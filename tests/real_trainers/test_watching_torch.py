"""`watch` with PyTorch's ways to start processes, and with the libraries that are built on it."""

import os
import shlex
import shutil
import sys
import warnings
from pathlib import Path

import numpy as np
import pytest
from builders import ROOT, load, need, run, save, write
from PIL import Image
from trainer_inputs import INPUTS
from watching import (
    FAULTS,
    OF_THE_LOSS,
    assert_clean,
    assert_named,
    assert_named_by_command,
    python_without_maskconv,
    scenes,
    table,
    watched,
    with_void,
)

import maskconv


@pytest.fixture(autouse=True)
def torch(monkeypatch):
    need("transformers")  # Only the newest PyTorch runs these.
    for name in ("HF_HUB_OFFLINE", "HF_HUB_DISABLE_TELEMETRY", "YOLO_OFFLINE"):
        monkeypatch.setenv(name, "1")
    monkeypatch.setenv("YOLO_AUTOINSTALL", "0")
    monkeypatch.setenv("HF_HOME", os.path.abspath("home"))
    monkeypatch.setenv("YOLO_CONFIG_DIR", os.path.abspath("home"))
    monkeypatch.setenv("GLOO_SOCKET_IFNAME", "lo")
    monkeypatch.setenv("TORCH_DISABLE_SHARE_RDZV_TCP_STORE", "1")
    return need("torch")


@pytest.fixture(scope="module")
def python(tmp_path_factory):
    return python_without_maskconv(tmp_path_factory.mktemp("environment"))


@pytest.mark.parametrize("name", OF_THE_LOSS)
def test_a_fault_is_named_in_an_environment_without_maskconv(name, python):
    assert_named_by_command(name, python)


@pytest.mark.parametrize("name", ["bad padding", "interpolation"])
def test_workers_by_spawn(name, python):
    assert_named_by_command(name, python, "--start", "spawn")


def test_workers_by_spawn_in_a_notebook(monkeypatch):
    scenes()
    monkeypatch.syspath_prepend(os.getcwd())
    monkeypatch.delitem(sys.modules, "train", raising=False)
    with pytest.raises(maskconv.LabelError, match="to_tensor"), maskconv.watch():
        __import__("train").train("scaled", "--workers", "1", "--start", "spawn", "--epochs", "1")


def torchrun(python, *words):
    """The processes meet through a file, since PyTorch's own store would listen on any address."""
    start = [python, "-m", "torch.distributed.run", "--nproc-per-node=2", "--local-addr=127.0.0.1"]
    start += ["--rdzv-backend=c10d", "--rdzv-conf=store_type=file", "--rdzv-endpoint=meeting"]
    return [*start, "train.py", *words, "--loop", "distributed"]


def test_torchrun_ends_after_its_steps(python):
    scenes()
    assert assert_clean(*torchrun(python, "plain"), flags=["--steps", "3"])["batches"] == 3


def test_torchrun_with_a_fault_that_only_one_process_meets(python):
    code, report = watched(*torchrun(python, *FAULTS["stray value"].plant()[:1]))
    FAULTS["stray value"].assert_named(report["findings"])
    assert code == 1


# Libraries of transforms.


@pytest.fixture(scope="module")
def albumentations(tmp_path_factory):
    """It is kept apart, since it would replace OpenCV, and Ultralytics would start to use it."""
    need("transformers")
    folder = tmp_path_factory.mktemp("albumentations") / "site-packages"
    packages = ["albumentations==2.0.8", "albucore==0.0.24", "stringzilla", "simsimd"]
    result = run(sys.executable, "-m", "pip", "install", "--no-deps", "--target", folder, *packages)
    assert result.returncode == 0, result.stderr
    with pytest.MonkeyPatch.context() as patch:
        patch.setenv("NO_ALBUMENTATIONS_UPDATE", "1")
        patch.syspath_prepend(folder)
        yield __import__("albumentations")
    for name in [name for name in sys.modules if name.startswith("albu")]:
        del sys.modules[name]


def losses_with(transform, torch):
    """`transform` takes the paths of a photo and of its mask."""

    class Scenes(torch.utils.data.Dataset):
        def __len__(self):
            return 8

        def __getitem__(self, index):
            return transform(f"photos/scene{index}.png", f"masks/scene{index}.png")

    torch.manual_seed(0)
    model, loss = torch.nn.Conv2d(3, 6, 1), torch.nn.CrossEntropyLoss(ignore_index=255)
    batches = torch.utils.data.DataLoader(Scenes(), shuffle=True)
    return [loss(model(photos), labels.long()).item() for photos, labels in batches]


def assert_same_and_silent(make_transform, torch):
    scenes(with_void)
    alone = losses_with(make_transform(), torch)
    with warnings.catch_warnings():
        warnings.filterwarnings("error", "(?s).*(Not checked|\\[.*-.*\\])", UserWarning)
        with maskconv.watch():
            assert losses_with(make_transform(), torch) == alone


def with_albumentations(albumentations, *steps):
    import cv2
    from albumentations.pytorch import ToTensorV2

    compose = albumentations.Compose([*steps, albumentations.Normalize(), ToTensorV2()], seed=1)

    def transform(photo, mask):
        done = compose(image=cv2.imread(photo), mask=cv2.imread(mask, cv2.IMREAD_GRAYSCALE))
        return done["image"], done["mask"]

    return transform


def test_albumentations_raises_no_alarm_and_keeps_its_random_numbers(albumentations, torch):
    def make_transform():
        a = albumentations
        steps = [a.RandomScale(0.5, p=1), a.Rotate(30, fill_mask=255, p=1), a.ElasticTransform(p=1)]
        steps += [a.PadIfNeeded(80, 80, fill_mask=255), a.RandomCrop(48, 48), a.HorizontalFlip()]
        return with_albumentations(a, *steps)

    assert_same_and_silent(make_transform, torch)


def test_albumentations_is_named(albumentations, torch):
    scenes()
    pad = albumentations.PadIfNeeded(80, 80, fill_mask=250)
    told = r"masks/scene\d.png holds only .* made by PadIfNeeded, which transform calls"
    with pytest.raises(maskconv.LabelError, match=told), maskconv.watch():
        losses_with(with_albumentations(albumentations, pad), torch)
    resize = albumentations.Resize(90, 90, mask_interpolation=1)
    with pytest.raises(maskconv.LabelError, match="made by Resize, "), maskconv.watch():
        losses_with(with_albumentations(albumentations, resize), torch)


def test_torchvision_v2_raises_no_alarm(torch):
    from torchvision import io, tv_tensors
    from torchvision.transforms import v2

    fill = {tv_tensors.Mask: 255, "others": 0}
    steps = [v2.RandomZoomOut(fill, (1, 2)), v2.RandomRotation(20, fill=fill)]
    steps += [
        v2.RandomResizedCrop(48),
        v2.ToDtype({tv_tensors.Image: torch.float32, "others": None}, True),
    ]

    def transform(photo, mask):
        pair = tv_tensors.Image(io.decode_image(photo)), tv_tensors.Mask(io.decode_image(mask)[0])
        return v2.Compose(steps)(*pair)

    assert_same_and_silent(lambda: transform, torch)


@pytest.mark.parametrize(
    ("step", "told"), [("ToTensor", "divided by 255 by ToTensor, "), ("Resize", "made by Resize, ")]
)
def test_torchvision_is_named(step, told, torch):
    from torchvision import transforms

    scenes()
    for_photo = transforms.Compose([transforms.Resize(96), transforms.ToTensor()])
    for_mask = transforms.Compose([transforms.Resize(96), transforms.PILToTensor()])
    if step == "ToTensor":
        nearest = transforms.Resize(96, transforms.InterpolationMode.NEAREST)
        for_mask = transforms.Compose([transforms.ToTensor(), nearest])

    def transform(photo, mask):
        return for_photo(Image.open(photo)), for_mask(Image.open(mask))[0]

    with pytest.raises(maskconv.LabelError, match=told), maskconv.watch():
        losses_with(transform, torch)


def test_a_compiled_loss_stays_in_one_graph(torch):
    scores, labels = torch.zeros(2, 3), torch.tensor([0, 2])
    with pytest.warns(UserWarning, match="compiled code"), maskconv.watch():
        loss = torch.compile(torch.nn.CrossEntropyLoss(), backend="aot_eager", fullgraph=True)
        assert loss(scores, labels) == pytest.approx(np.log(3))


# Trainers.


def test_a_red_mask_in_a_parser_like_bonnetal_s(python):
    scenes(table(0, 1, 1, 1, 1, 1))
    for split in ("train", "valid"):
        shutil.copytree("photos", f"data/{split}/img")
        shutil.copytree("masks", f"data/{split}/lbl")
    shutil.copy(ROOT / "tests/real_trainers/sorted_folders_parser.py", "parser.py")
    assert_clean(python, "parser.py")
    red = table((0, 0, 0), (255, 0, 0))(load("masks/scene3.png"))
    save("data/train/lbl/scene3.png", red)
    told = ("data/train/lbl/scene3.png", "gray value 76", "Pairs.__getitem__, at parser.py line")
    assert_named([python, "parser.py"], "color-mask", *told)


def spoil(path, value=9):
    mask = load(path)
    mask[8:60, 30:70] = value
    save(path, mask)
    return Path(path).as_posix()


# Ultralytics itself leaves out a mask with a stray value, so the fault is in an added transform.
ULTRALYTICS = """\
import os, sys
import ultralytics

def cut_out(labels):
    labels["semantic_mask"] = labels["semantic_mask"].clone()
    labels["semantic_mask"][:8] = int(sys.argv[1])
    return labels

ultralytics.settings.update(sync=False)
model = ultralytics.YOLO("yolo26n-sem.yaml")
model.add_callback("on_train_start", lambda t: t.train_loader.dataset.transforms.append(cut_out))
model.train(data="out/data.yaml", project=os.getcwd(), epochs=9, close_mosaic=0, imgsz=64, batch=2,
            workers=0, device="cpu", plots=False, amp=False, val=False)
"""


def test_ultralytics(python):
    for font in ("Arial.ttf", "Arial.Unicode.ttf"):  # It would download them.
        write(f"home/Ultralytics/{font}", b"")
    INPUTS["awkward"]().convert("ultralytics", target="index")
    assert_clean(python, write("train.py", ULTRALYTICS), "255", flags=["--steps", "8"])
    told = ("got 114", "out/masks/train/", "made by cut_out, at train.py line 6")
    assert_named([python, "train.py", "114"], "value-made-in-code", *told)


def test_transformers(python):
    import transformers

    script = shlex.split(INPUTS["awkward"]().convert("huggingface").next_steps[-1])[1]
    small = transformers.SegformerConfig(depths=[1] * 4, decoder_hidden_size=16)
    transformers.SegformerForSemanticSegmentation(small).save_pretrained("start")
    source = Path(script).read_text("utf-8")
    # The same model and processor, but with a DataLoader, as transformers' Trainer has it.
    loader = """
def prepare(rows):
    return processor(rows["image"], rows["label"], return_tensors="pt")

for _ in range(4):
    for batch in torch.utils.data.DataLoader(data["train"].with_transform(prepare), batch_size=2):
        model(**batch).loss.backward()
"""
    with_loader = write("out/with_loader.py", source.partition("def run(")[0] + loader)
    flags = ["--model", "start", "--size", "64"]
    assert_clean(python, with_loader, *flags)
    path = spoil(min(Path("out/train/labels").iterdir()))
    for file in (with_loader, script):
        assert_named([python, file, *flags], "value-out-of-range", path, "got 9")
