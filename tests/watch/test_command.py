"""Watching changes nothing about a command, and says what it has seen."""

import ast
import json
import os
import pickle
import runpy
import shutil
import signal
import subprocess
import sys
from pathlib import Path

import pytest
from builders import MASKCONV, cli, command_line, need, run, save, stripes, write
from watching import FAULTS, scenes, watched

import maskconv
from maskconv.cli.windows import expanded
from maskconv.commands.explain import catalog
from maskconv.commands.watch import WatchOptions, watch_command
from maskconv.watch import probe

WATCH = [*MASKCONV, "watch", "--"]
PYTHON = [sys.executable, "-c"]
on_posix = pytest.mark.skipif(os.name == "nt", reason="Windows has no such signals")


def test_the_command_keeps_its_input_output_words_and_exit_code():
    code = "import sys; print(input(), sys.argv[1:]); print('own', file=sys.stderr); sys.exit(7)"
    result = run(*WATCH, *PYTHON, code, "--json", "*", "a b", input="typed")
    assert (result.returncode, result.stderr) == (7, "own\n")
    assert result.stdout.startswith("typed ['--json', '*', 'a b']\nerror command-failed")


def test_windows_leaves_the_command_s_wildcards_alone():
    write("a.py", "")
    assert expanded(["watch", "--", "python", "*.py"], command_line)[-1] == "*.py"


def test_with_json_the_command_s_output_goes_to_stderr():
    result = run(*MASKCONV, "watch", "--json", *PYTHON, "print('own')")
    report = json.loads(result.stdout)
    assert (result.returncode, result.stderr, report["ok"]) == (0, "own\n", True)
    assert [finding["rule"] for finding in report["findings"]] == ["no-loss-seen"]
    assert "neither PyTorch nor Paddle" in report["findings"][0]["hint"]


def test_the_environment_and_the_user_s_sitecustomize_stay(monkeypatch):
    write("own/sitecustomize.py", "print('mine runs'); MINE = 1")
    monkeypatch.setenv("PYTHONPATH", os.pathsep.join([os.path.abspath("own"), *sys.path]))
    monkeypatch.delenv("OPENBLAS_NUM_THREADS", raising=False)
    code = (
        "import os, sys, sitecustomize; del os.environ['PYTHONPATH']\n"
        "print(sitecustomize.MINE, sys.path, sorted(os.environ.items()))"
    )
    alone = run(*PYTHON, code).stdout
    assert alone.startswith("mine runs\n1 ")
    # The first line is from maskconv's own Python.
    assert run(*MASKCONV, "watch", "-q", *PYTHON, code).stdout == f"mine runs\n{alone}"


@on_posix
@pytest.mark.parametrize("name", ["SIGTERM", "SIGINT", "SIGUSR1"])
def test_a_signal_reaches_the_command(name):
    code = (
        f"import signal, sys, time; signal.signal(signal.{name}, lambda *_: sys.exit(5))\n"
        "time.sleep(0.2); print('ready', flush=True); time.sleep(30)"
    )
    words = [*WATCH, *PYTHON, code]
    with subprocess.Popen(words, stdout=subprocess.PIPE, start_new_session=True) as process:
        assert process.stdout.readline() == b"ready\n"
        process.send_signal(getattr(signal, name))
        assert process.wait(20) == 5


@on_posix
def test_ctrl_c_reaches_the_command_once():
    code = (
        "import signal, time; got = []; signal.signal(signal.SIGINT, lambda *_: got.append(1))\n"
        "time.sleep(0.2); print('ready', flush=True)\n"
        "while not got: time.sleep(0.05)\n"
        "time.sleep(0.5); raise SystemExit(10 + len(got))"
    )
    login = "import os, sys; os.setsid(); open(os.ttyname(0)); os.execv(sys.argv[1], sys.argv[1:])"
    keyboard, terminal = os.openpty()
    words = [*PYTHON, login, *WATCH, *PYTHON, code]
    with subprocess.Popen(words, stdin=terminal, stdout=subprocess.PIPE) as process:
        assert process.stdout.readline() == b"ready\n"
        os.write(keyboard, b"\x03")
        assert process.wait(20) == 11
    os.close(keyboard), os.close(terminal)


@on_posix
def test_a_killed_command_has_the_exit_code_that_a_shell_gives():
    assert watched(*PYTHON, "import os; os.kill(os.getpid(), 9)")[0] == 137


def test_another_crash_is_explained():
    code, report = watched(*PYTHON, "raise ValueError('but got num_samples=0')")
    assert (code, report["ok"], report["next_steps"][0]) == (1, False, "The dataset is empty.")
    _, report = watched(*PYTHON, "raise IndexError('Target 76 is out of bounds')")
    assert "holds 76" in report["next_steps"][0] and "watch" not in "".join(report["next_steps"])


def test_a_python_that_cannot_be_entered_is_noticed():
    _, report = watched(sys.executable, "-I", "-c", "pass")
    assert "-I, -E and -S" in report["findings"][0]["hint"]


@pytest.mark.parametrize(
    ("line", "words"),
    [
        ("watch", "needs the command"),
        ("watch -- no-such-program", "cannot be started"),
        ("watch --steps 0 -- python", "--steps cannot be 0"),
        ("watch --skip label-shape -- python", "cannot skip"),
    ],
)
def test_a_wrong_call_exits_with_2(line, words):
    result = cli(line)
    assert result.exit_code == 2 and words in result.output


def test_check_and_explain_send_people_to_watch():
    save("masks/a.png", stripes(0, 1))
    assert "maskconv watch -- " in cli("check masks --num-classes 2").output
    assert "maskconv watch" not in cli("check masks --num-classes 1").output
    assert "maskconv watch -- " in maskconv.explain("Assertion `t >= 0 && t < n_classes` failed")
    assert "maskconv watch" not in maskconv.explain("but got num_samples=0")


def test_the_folder_of_that_name_does_not_hide_the_function():
    assert catalog() and maskconv.watch.__module__ == "maskconv.commands.watch"


def test_the_probe_needs_only_python_3_7_on_any_system():
    tree = ast.parse(Path(probe.__file__).read_bytes(), feature_version=(3, 7))
    names = {a.name for n in ast.walk(tree) if isinstance(n, ast.Import) for a in n.names}
    names |= {node.module for node in ast.walk(tree) if isinstance(node, ast.ImportFrom)}
    only_posix = {"fcntl", "pty", "pwd", "grp", "resource", "termios", "signal", "select"}
    assert names - (sys.stdlib_module_names - only_posix) == {"sitecustomize"}
    attributes = (node for node in ast.walk(tree) if isinstance(node, ast.Attribute))
    of_os = {node.attr for node in attributes if ast.unparse(node.value) == "os"}
    everywhere = "path PathLike getpid replace mkdir fsencode fsdecode __file__"
    assert of_os <= set(everywhere.split())


# With PyTorch.


def training():
    need("torch")
    return runpy.run_path("train.py")["train"]


def test_the_same_seed_gives_the_same_losses_until_the_steps_are_done():
    scenes()
    # Only fork gives a worker a class from runpy.
    words = ["random_flip", "--workers", "2" if sys.platform == "linux" else "0"]
    losses = training()(*words)
    result = run(*MASKCONV, "watch", "--steps", 10, sys.executable, "train.py", *words)
    *printed, verdict, _, _ = result.stdout.splitlines()
    assert printed == [f"loss {loss}" for loss in losses[:10]] and len(set(losses)) == 12
    assert (result.returncode, verdict) == (0, "No faults found. 10 good batches seen.")


def test_the_same_seed_gives_the_same_losses_in_a_notebook():
    scenes()
    losses = training()("random_flip")
    with maskconv.watch():
        assert training()("random_flip") == losses


def test_a_notebook_goes_on_after_its_steps_as_it_was(capsys):
    torch, before = need("torch"), os.environ.get("PYTHONPATH")
    scenes()
    loss, hooks = torch.nn.functional.cross_entropy, list(sys.meta_path)
    with maskconv.watch(steps=3):
        training()("plain")
    assert capsys.readouterr().out.count("loss ") == 3
    assert torch.nn.functional.cross_entropy is loss and sys.meta_path == hooks
    assert os.environ.get("PYTHONPATH") == before and len(training()("plain")) == 12


def test_a_rule_that_is_skipped_lets_the_training_go_on():
    scenes()
    with maskconv.watch(skip="invented-classes"):
        assert len(training()("smooth_resize")) == 12


def test_a_class_that_may_be_rare_is_only_warned_about():
    scenes()
    with pytest.warns(UserWarning, match="the loss got only 0"), maskconv.watch():
        assert len(training()("absent_class", "--classes", "2")) == 12


def test_a_notebook_s_own_error_stays():
    with pytest.raises(ZeroDivisionError), maskconv.watch():
        print(1 / 0)


def test_a_loss_of_the_user_s_own_is_said_to_be_unseen():
    scenes()
    with pytest.warns(UserWarning, match="maskconv.verify"), maskconv.watch():
        training()("plain", "--loss", "own")


@pytest.mark.parametrize(
    "part", ["Call.bad_labels", "Tracer.note_masks", "Probe.note_batch", "Probe.claim_turn"]
)
def test_a_fault_in_the_probe_does_not_break_the_training(part, monkeypatch):
    scenes()
    losses = training()("random_flip")
    kind, method = part.split(".")
    monkeypatch.setattr(getattr(probe, kind), method, lambda *_: 1 / 0)
    with pytest.warns(UserWarning) as told, maskconv.watch():
        assert training()("random_flip") == losses
    assert "probe failed with ZeroDivisionError" in str(told[-1].message)


def test_the_training_goes_on_when_the_probe_cannot_write():
    scenes()
    with pytest.warns(UserWarning), maskconv.watch():
        shutil.rmtree(os.environ["PYTHONPATH"].split(os.pathsep)[0])
        assert len(training()("plain")) == 12


def test_ignored_pixels_may_reach_a_binary_loss_that_leaves_them_out():
    torch = need("torch")
    scores, labels = torch.zeros(1, 1, 3), torch.tensor([[[0.0, 1, 255]]])
    with pytest.warns(UserWarning, match="never crash"), maskconv.watch():
        loss = torch.nn.functional.binary_cross_entropy_with_logits
        assert loss(scores, labels, weight=(labels != 255).float()) > 0
        assert loss(input=scores, target=labels, reduction="none")[0, 0, 1] > 0


def test_torchscript_and_pickle_still_take_the_losses():
    torch = need("torch")
    source = (
        "import torch.nn.functional as F\n"
        "def both(scores, labels):\n"
        "    return F.cross_entropy(scores, labels) + F.one_hot(labels, 3).sum()\n"
    )
    both = runpy.run_path(write("both.py", source))["both"]
    scores, labels = torch.zeros(2, 3), torch.tensor([0, 2])
    with maskconv.watch():
        assert torch.jit.script(both)(scores, labels) == both(scores, labels)
        for loss in (torch.nn.functional.nll_loss, torch.nn.functional.one_hot):
            assert pickle.loads(pickle.dumps(loss)) is loss


def in_memory(loader):
    """`loader` gives the batches for a list of pairs. The second label holds 9."""
    torch = need("torch")
    labels = torch.zeros(4, 16, 16, dtype=torch.long)
    labels[1, 3, 4] = 9
    with maskconv.watch():
        for scores, batch in loader(
            torch, list(zip(torch.zeros(4, 6, 16, 16), labels, strict=True))
        ):
            torch.nn.NLLLoss()(scores, batch)


def without_a_loader(torch, pairs):
    return [torch.utils.data.default_collate(pairs)]


def from_a_stream(torch, pairs):
    stream = type("Stream", (torch.utils.data.IterableDataset,), {"__iter__": pairs.__iter__})
    return torch.utils.data.DataLoader(stream())


def from_a_subset(torch, pairs):
    class Pairs:
        def __getitem__(self, index):
            return pairs[index]

    return torch.utils.data.DataLoader(torch.utils.data.Subset(Pairs(), [3, 2, 1]), batch_size=3)


@pytest.mark.parametrize(
    ("loader", "words"),
    [
        (without_a_loader, "not from a DataLoader"),
        (from_a_stream, "an iterable one"),
        (from_a_subset, "Item 1 of Pairs holds the value from the start. It opened no file"),
    ],
)
def test_without_a_file_it_still_gives_the_value_the_classes_and_the_place(loader, words):
    with pytest.raises(maskconv.LabelError) as raised:
        in_memory(loader)
    (finding,) = raised.value.findings
    assert "got 9 (1 pixel), but the model has 6 classes" in finding.message
    assert words in finding.message and finding.path == __file__ and "line" in finding.location


def test_a_detector_s_class_beyond_its_head_is_named():
    torch = need("torch")

    class Boxes:
        def __len__(self):
            return 3

        def __getitem__(self, index):
            return {"boxes": torch.ones(2, 4), "labels": torch.tensor([1, 2 + index])}

    with pytest.raises(maskconv.LabelError) as raised, maskconv.watch():
        for batch in torch.utils.data.DataLoader(Boxes()):
            torch.nn.functional.cross_entropy(torch.zeros(2, 4), batch["labels"][0])
    assert "Item 2 of Boxes has it in `labels`" in str(raised.value)
    assert "needs 5 outputs" in str(raised.value)


def planted(name):
    def case():
        words = FAULTS[name].plant()
        with maskconv.watch():
            training()(*words, "--workers", "0")

    return case


def of_the_command(code):
    return lambda: watch_command([*PYTHON, code], WatchOptions(), to_stderr=True)[0]


RULE_CASES = {
    "value-made-in-code": ("add_border", planted("bad padding")),
    "wrong-ignore-index": ("ignore_index=255", planted("wrong ignore")),
    "too-few-outputs": ("num_classes to 6", planted("too few outputs")),
    "untraced-value": ("could not find", lambda: in_memory(without_a_loader)),
    "label-shape": ("one channel", planted("wrong shape")),
    "label-type": ("labels.long()", planted("wrong type")),
    "labels-erased": ("divided by 255", planted("scaled to 0")),
    "invented-classes": ("along the edges", planted("interpolation")),
    "no-loss-seen": ("no label was checked", of_the_command("pass")),
    "command-failed": ("exit code 3", of_the_command("raise SystemExit(3)")),
}
