"""The probe: it runs inside a training, and writes down what the loss gets and where that is from.

A copy of this file is the `sitecustomize` of the command that is watched. So it stands alone, runs
on Python 3.7, and imports only the standard library. It takes PyTorch, Paddle and NumPy from
`sys.modules`, once the training has imported them. It explains nothing: it leaves JSON files in a
folder, which `facts.py` reads.

While the labels are good, it reads no item a second time and draws no random number. That is why
it changes no result.
"""

from __future__ import annotations

import atexit
import base64
import collections
import contextlib
import functools
import io
import itertools
import json
import linecache
import math
import os
import re
import sys
import threading
import time
import traceback
import types
import zlib
from typing import Any, Callable, Iterator, NamedTuple

SETTINGS_FILE = "settings"
STOP_FILE = "stop"  # It appears when the diagnosis has found a fault that would never crash.

FIRST_ITEMS = 8  # of each dataset, which are traced while the loader reads them
FIRST_BATCHES = 8  # whose values are written down
TRACE_SECONDS = 4  # for those items, in each process
REPLAY_SECONDS = 20
REPLAY_ROUNDS = 50  # A random transform may make a value only now and then.
RECENT_BATCHES = 8  # Some trainers take batches ahead of their use.
RECENT_PICTURES = 64
MOST_VALUES = 300
MOST_ELEMENTS = 1 << 26  # A larger array, such as a whole dataset, is not copied.


class Stop(SystemExit):
    """Ends the training without a traceback. `except Exception` does not catch it."""


# Arrays, whichever library they are from.


def is_tensor(value: Any) -> bool:
    kinds = (getattr(sys.modules.get(name), "Tensor", None) for name in ("torch", "paddle"))
    return any(isinstance(kind, type) and isinstance(value, kind) for kind in kinds)


def type_name(array: Any) -> str:
    """Such as "int64" or "float32"."""
    return str(array.dtype).rpartition(".")[2].lower().replace("fp", "float")


def as_array(value: Any) -> Any:
    """None for what is no array, tensor or loaded picture, or is too large."""
    numpy = sys.modules.get("numpy")
    pillow = sys.modules.get("PIL.Image")
    if numpy is None:
        return None
    if isinstance(value, numpy.ndarray):
        return numpy.asarray(value) if value.size <= MOST_ELEMENTS else None
    if pillow and isinstance(value, pillow.Image):
        is_loaded = not getattr(value, "tile", None)
        is_small = value.width * value.height <= MOST_ELEMENTS
        return numpy.asarray(value) if is_loaded and is_small else None
    if is_tensor(value):
        with contextlib.suppress(Exception):  # NumPy lacks some types, such as bfloat16.
            if int(value.numel()) <= MOST_ELEMENTS:
                return value.detach().cpu().numpy()
    return None


def arrays_in(value: Any, name: str = "", depth: int = 5) -> Iterator[tuple[str, Any]]:
    """Each array in tuples, dicts and a trainer's own objects, with the name that it is under."""
    array = as_array(value)
    if array is not None:
        yield name, array
        return
    parts: list[tuple[Any, Any]] = []
    if isinstance(value, (list, tuple)):
        parts = [(name, part) for part in value[:64]]
    elif isinstance(value, dict):
        parts = list(value.items()) if len(value) <= 64 else []
    elif is_record(value):
        parts = list(vars(value).items())
    for key, part in parts if depth else ():
        yield from arrays_in(part, str(key), depth - 1)


def is_record(value: Any) -> bool:
    """An object that carries an item's data, and is no transform, module or dataset."""
    if callable(value) or isinstance(value, types.ModuleType):
        return False
    is_dataset = any("Dataset" in kind.__name__ for kind in type(value).__mro__)
    return not is_dataset and "__dict__" in dir(type(value))


def is_image(array: Any) -> bool:
    return array.size > 0 and array.dtype.kind in "biuf" and sum(n >= 8 for n in array.shape) >= 2


def may_be_mask(array: Any) -> bool:
    """A few values cover most of a mask, which is not so in a photo."""
    if not is_image(array):
        return False
    sample = array.flat[:: array.size // 1000 | 1].tolist()
    commonest = collections.Counter(sample).most_common(32)
    return sum(times for _, times in commonest) >= 0.8 * len(sample)


def packed(array: Any) -> dict[str, Any]:
    data = base64.b64encode(zlib.compress(array.tobytes(), 1)).decode()
    return {"shape": array.shape, "dtype": array.dtype.str, "data": data}


# Places in the code.

_STANDARD_LIBRARY = os.path.dirname(os.__file__)
_FOUNDATIONS = ("numpy", "PIL", "torch", "paddle", "cv2", "scipy", "skimage")


@functools.lru_cache(maxsize=None)
def whose(file: str) -> str:
    """Code is the "user"'s, a "library"'s such as a trainer, a "foundation"'s, or "python"'s."""
    installed = re.search(r"(?:site|dist)-packages[\\/](\w+)", file)
    if installed:
        return "foundation" if installed.group(1) in _FOUNDATIONS else "library"
    if file == __file__ or file.startswith((_STANDARD_LIBRARY, "<frozen")):
        return "python"
    return "foundation" if file.startswith("<__array_function__") else "user"


def place_of(frame: types.FrameType, line: int) -> dict[str, Any]:
    # Before Python 3.12, a comprehension has a frame of its own, which has no name to tell.
    while frame.f_code.co_name in ("<listcomp>", "<dictcomp>") and frame.f_back:
        frame = frame.f_back
    code = frame.f_code
    has_self = code.co_varnames[:1] == ("self",)
    return {
        "file": code.co_filename
        if code.co_filename[0] == "<"
        else os.path.abspath(code.co_filename),
        "line": line,
        "function": code.co_name,
        "owner": type(frame.f_locals.get("self")).__name__ if has_self else "",
        "whose": whose(code.co_filename),
        "code": linecache.getline(code.co_filename, line).strip(),
    }


def stack_of(frame: types.FrameType | None, line: int = 0) -> list[dict[str, Any]]:
    """From this frame outward, as far as the start of a trace."""
    places = []
    while frame is not None and frame.f_code is not Tracer.run.__code__:
        if whose(frame.f_code.co_filename) != "python":
            places.append(place_of(frame, line or frame.f_lineno))
        frame = frame.f_back
        line = 0
    return places


# Following a label through a dataset's code.

_DATA_FILE = re.compile(r"\.(png|jpe?g|bmp|tiff?|gif|webp|np[yz]|mat|h5|nii|gz|nrrd|pt)$", re.I)
_own_time = getattr(time, "thread_time", time.perf_counter)  # A busy machine does not use it up.
_CLASS_FIELD = re.compile(r"class|label|cls|categor", re.I)


class Tracer:
    """Notes each new state of a mask, with the line that made it, while some items are read."""

    def __init__(self, seconds: float) -> None:
        self.seconds_left = seconds  # for its own work, however slow the dataset is
        self.is_importing = False
        self.parts: list[dict[str, Any]] = []  # one for each item, and one for joining them
        self.item_frame: types.FrameType | None = None
        self.trouble = ""
        self.begin_part(None)

    def begin_part(self, item: dict[str, Any] | None) -> None:
        self.known: dict[tuple[Any, ...], int] = {}
        self.part: dict[str, Any] = {"item": item, "files": [], "steps": [], "classes": {}}
        self.parts.append(self.part)

    def run(self, read: Callable[[], Any]) -> Any:
        """Gives what `read` gives, and raises what it raises."""
        debugger = sys.gettrace()
        with self.noting_opencv():
            sys.settrace(self.on_call)
            try:
                batch = read()
            finally:
                sys.settrace(debugger)
        self.safely(self.note_result, batch, None, 0)
        return batch

    @contextlib.contextmanager
    def noting_opencv(self) -> Iterator[None]:
        """OpenCV's reading runs no Python code, so a trace does not see the file's name."""
        opencv: Any = sys.modules.get("cv2")
        imread: Any = getattr(opencv, "imread", None)

        def noting_imread(filename: Any, *arguments: Any, **keywords: Any) -> Any:
            pixels = imread(filename, *arguments, **keywords)  # `on_call` has seen the name.
            self.safely(self.note_masks, pixels, sys._getframe(), 0)
            return pixels

        if not isinstance(imread, types.BuiltinFunctionType):
            yield
            return
        opencv.imread = noting_imread
        try:
            yield
        finally:
            opencv.imread = imread

    def safely(self, function: Callable[..., Any], *arguments: Any) -> Any:
        """An error in a trace function would be raised in the code that is traced."""
        if self.seconds_left <= 0:
            return None
        began = _own_time()
        try:
            return function(*arguments)
        except Exception:
            self.trouble = traceback.format_exc()
            self.seconds_left = 0
            return None
        finally:
            self.seconds_left -= _own_time() - began

    def on_call(self, frame: types.FrameType, _event: str, _value: Any) -> Any:
        if self.is_importing:
            return None
        if frame.f_code.co_name == "_find_and_load":  # An import runs much code, and makes no mask.
            self.is_importing = True
            return self.in_import
        return self.safely(self.enter, frame)

    def in_import(self, _frame: types.FrameType, event: str, _value: Any) -> Any:
        self.is_importing = event != "return"
        return self.in_import

    def enter(self, frame: types.FrameType) -> Any:
        """Gives the function that follows this call, or None."""
        code = frame.f_code
        caller = frame.f_back
        owner = whose(code.co_filename)
        if owner in ("python", "foundation"):
            self.note_files(*frame.f_locals.values())
        if owner == "python" or caller is None:
            return None
        if owner == "foundation" and whose(caller.f_code.co_filename) in ("python", "foundation"):
            return None
        if code.co_name == "__getitem__" and owner != "foundation" and self.item_frame is None:
            index = frame.f_locals.get(code.co_varnames[1])
            place = place_of(frame, code.co_firstlineno)
            self.begin_part({"index": repr(index)[:40], "place": place})
            self.item_frame = frame
        self.note_variables(frame, caller, caller.f_lineno)
        # A library's lines are not followed, for speed. Its function's name says enough.
        frame.f_trace_lines = owner == "user"
        line = code.co_firstlineno

        def follow(frame: types.FrameType, event: str, value: Any) -> Any:
            nonlocal line
            self.safely(self.note_variables, frame, frame, line)  # The line before has just run.
            if event == "line":
                line = frame.f_lineno
            elif event == "return":
                self.safely(self.leave, frame, value, line)
            return follow

        return follow

    def leave(self, frame: types.FrameType, value: Any, line: int) -> None:
        if frame is self.item_frame:
            self.note_result(value, frame, line)
            self.item_frame = None
            self.begin_part(None)
        else:
            self.note_masks(value, frame, line)

    def note_variables(self, frame: types.FrameType, maker: types.FrameType, line: int) -> None:
        for name, value in list(frame.f_locals.items()):
            self.note_files(value)
            is_dataset = name == "self" and as_array(value) is None
            if not is_dataset and name not in frame.f_code.co_freevars:  # They hold other items.
                self.note_masks(value, maker, line)

    def note_files(self, *values: Any) -> None:
        for value in values:
            if isinstance(value, io.BufferedReader):
                value = getattr(value, "name", None)
            if isinstance(value, (str, os.PathLike)) and _DATA_FILE.search(str(value)[-8:]):
                path = os.path.abspath(value)
                if path not in self.part["files"] and os.path.isfile(path):
                    self.part["files"].append(path)

    def note_masks(self, value: Any, maker: types.FrameType | None, line: int) -> list[int]:
        """Gives their places among the steps."""
        steps = self.part["steps"]
        places = []
        for _, array in arrays_in(value):
            if may_be_mask(array):
                key = (array.shape, array.dtype.str, zlib.crc32(array.tobytes()))
                if key not in self.known:
                    self.known[key] = len(steps)
                    steps.append({"array": packed(array), "stack": stack_of(maker, line)})
                places.append(self.known[key])
        return places

    def note_result(self, value: Any, maker: types.FrameType | None, line: int) -> None:
        for place in self.note_masks(value, maker, line):
            self.part["steps"][place]["is_result"] = True
        for name, array in arrays_in(value):
            is_list = sum(side > 1 for side in array.shape) <= 1 and array.dtype.kind in "iuf"
            if is_list and _CLASS_FIELD.search(name):  # A detector has one class for each object.
                self.part["classes"][name] = sorted(set(array.ravel().tolist()))[:MOST_VALUES]


class Batch(NamedTuple):
    """What is needed to read a batch again."""

    fetcher: Any
    indices: Any

    def pieces(self) -> list[Batch]:
        """Each item alone, and then all of them, since joining them may pad them."""
        if not is_batching(self.fetcher) or len(self.indices) == 1:
            return [self]
        return [*(Batch(self.fetcher, [index]) for index in self.indices), self]

    def read(self) -> Any:
        return self.fetcher.fetch(self.indices)


def is_batching(fetcher: Any) -> bool:
    return any(vars(fetcher).get(name) for name in ("auto_collation", "auto_collate_batch"))


def slot_of(name: str, array: Any) -> tuple[str, str, int]:
    """What tells a batch's labels from its photos, and is the same in every batch."""
    return name, array.dtype.str, array.ndim


def photo_slots(batch: Any, present: list[float]) -> set[tuple[str, str, int]]:
    """Those whose values are unlike the ones that the loss got. A flat photo looks like a mask."""
    shares: dict[tuple[str, str, int], float] = {}
    for name, array in arrays_in(batch):
        if is_image(array):
            step = array.size // 60_000 * 6 + 1  # It visits every channel of a pixel in turn.
            values = set(array.flat[::step].tolist())
            slot = slot_of(name, array)
            shares[slot] = max(shares.get(slot, 0), len(values.intersection(present)) / len(values))
    enough = min(0.5, max(shares.values(), default=0))
    return {slot for slot, share in shares.items() if share < enough}


class Sought(NamedTuple):
    """A value that the loss cannot take."""

    value: float
    photo_slots: set[tuple[str, str, int]]

    def is_in(self, batch: Any) -> bool:
        """Whether a mask in it, or a detector's list of classes, has the value."""
        for name, array in arrays_in(batch):
            if slot_of(name, array) in self.photo_slots or array.dtype.kind not in "biuf":
                continue
            if (may_be_mask(array) or _CLASS_FIELD.search(name)) and (array == self.value).any():
                return True
        return False

    def comes_from(self, read: Callable[[], Any]) -> bool:
        try:
            return self.is_in(read())
        except Exception:  # The dataset's own one_hot may fail at the value, so this is traced.
            return True


def replay(batches: list[Batch], sought: Sought | None) -> dict[str, Any]:
    """Read their items again until one has the value, and trace that one. None fits any item."""
    deadline = time.monotonic() + REPLAY_SECONDS
    pieces = [piece for batch in batches for piece in batch.pieces()]
    for piece in pieces * REPLAY_ROUNDS:
        if sought is None or time.monotonic() > deadline:
            break
        if not sought.comes_from(piece.read):
            continue
        while time.monotonic() < deadline + REPLAY_SECONDS:
            tracer = Tracer(REPLAY_SECONDS)
            if sought.comes_from(functools.partial(tracer.run, piece.read)):
                return {"parts": tracer.parts, "is_found": True}
    tracer = Tracer(REPLAY_SECONDS)
    with contextlib.suppress(Exception):
        tracer.run(pieces[0].read)
    return {"parts": tracer.parts, "is_found": sought is None}


# The losses.


class Loss(NamedTuple):
    kind: str  # "classes", "binary" or "one_hot"
    parameters: str  # in their order, with "scores" and "labels" for those two


_TORCH_CLASSES = Loss("classes", "scores labels weight size_average ignore_index")
_TORCH_BINARY = Loss("binary", "scores labels weight size_average reduce reduction")
_PADDLE_BINARY = Loss("binary", "scores labels weight reduction")
LOSSES = {
    "torch": {
        "cross_entropy": _TORCH_CLASSES,
        "nll_loss": _TORCH_CLASSES,
        "binary_cross_entropy": _TORCH_BINARY,
        "binary_cross_entropy_with_logits": _TORCH_BINARY,
        "one_hot": Loss("one_hot", "labels num_classes"),
    },
    "paddle": {
        "cross_entropy": Loss(
            "classes", "scores labels weight ignore_index reduction soft_label axis"
        ),
        "softmax_with_cross_entropy": Loss(
            "classes", "scores labels soft_label ignore_index stable return_softmax axis"
        ),
        "nll_loss": Loss("classes", "scores labels weight ignore_index"),
        "binary_cross_entropy": _PADDLE_BINARY,
        "binary_cross_entropy_with_logits": _PADDLE_BINARY,
        "sigmoid_focal_loss": Loss("binary", "scores labels normalizer alpha gamma reduction"),
        "one_hot": Loss("one_hot", "labels num_classes"),
    },
}


class Call:
    """One call of a loss."""

    def __init__(self, framework: str, name: str, arguments: Any, keywords: Any) -> None:
        self.framework = framework
        self.name = name
        self.kind, parameters = LOSSES[framework][name]
        self.given = dict(zip(parameters.split(), arguments), **keywords)
        self.labels = self.first_of("labels", "target", "label", "tensor", "x", "input")
        self.scores = self.first_of("scores", "input", "logit", "logits")
        self.ignore = self.given.get("ignore_index", -100) if self.kind == "classes" else None

    def first_of(self, *names: str) -> Any:
        return next((self.given[name] for name in names if name in self.given), None)

    def can_be_read(self) -> bool:
        """Not while a compiler runs the code with stand-ins, or records it."""
        module = sys.modules[self.framework]
        if not is_tensor(self.labels) or 0 in self.labels.shape:
            return False
        if self.framework == "paddle":
            return bool(module.in_dynamic_mode())
        is_capturing = getattr(module.cuda, "is_current_stream_capturing", bool)
        if module.jit.is_tracing() or (self.labels.is_cuda and is_capturing()):
            return False
        is_fake = type(self.labels).__name__ in ("FakeTensor", "FunctionalTensor")
        return not is_fake and self.labels.device.type != "meta"

    @property
    def axis(self) -> int:
        is_last = self.framework == "paddle" and self.name != "nll_loss"
        return int(self.given.get("axis", -1 if is_last else 1)) % len(self.scores.shape)

    @property
    def classes(self) -> int:
        """-1 where one_hot takes the number from the labels."""
        if self.kind == "one_hot":
            return int(self.given.get("num_classes", -1))
        return 2 if self.kind == "binary" else int(self.scores.shape[self.axis])

    @property
    def needed_shape(self) -> list[int]:
        if self.kind == "one_hot":
            return list(self.labels.shape)
        shape = list(self.scores.shape)
        if self.kind == "classes":
            del shape[self.axis]
        return shape

    @property
    def has_needed_shape(self) -> bool:
        shapes = [self.needed_shape]
        if self.framework == "paddle" and self.kind == "classes":
            shapes.append([*shapes[0][: self.axis], 1, *shapes[0][self.axis :]])
        return list(self.labels.shape) in shapes

    @property
    def has_fractions(self) -> bool:
        return "float" in type_name(self.labels)

    @property
    def fails_only_backward(self) -> bool:
        """Paddle's cross-entropy takes class numbers as floats, but its gradient does not."""
        if self.framework != "paddle" or self.kind != "classes" or self.given.get("soft_label"):
            return False
        return self.has_fractions and self.has_needed_shape and not self.scores.stop_gradient

    def misfit(self) -> str:
        """Why the loss has refused these labels: "shape", "type", or "" if they are fine."""
        if self.kind == "binary" and self.has_needed_shape:
            return "" if type_name(self.labels) == type_name(self.scores) else "type"
        if self.has_needed_shape:
            return "" if type_name(self.labels) == "int64" else "type"
        is_soft = self.has_fractions and list(self.labels.shape) == list(self.scores.shape)
        return "" if is_soft else "shape"

    def bad_labels(self, lowest: float, highest: float) -> Any:
        """A tensor of those that the loss cannot take, or None."""
        labels = self.labels
        if not self.has_needed_shape or self.has_fractions != (self.kind == "binary"):
            return None
        if self.kind == "binary":
            is_bad = self.beyond_0_and_1(lowest, highest)
        elif lowest < 0 or highest >= self.classes > 0:
            labels = labels.long() if self.framework == "torch" else labels
            is_bad = (labels < 0) | (labels >= self.classes) if self.classes > 0 else labels < 0
            if self.ignore is not None:
                is_bad = is_bad & (labels != self.ignore)
        else:
            is_bad = None
        return labels[is_bad] if is_bad is not None and bool(is_bad.any()) else None

    def beyond_0_and_1(self, lowest: float, highest: float) -> Any:
        module = sys.modules[self.framework]
        is_new_torch = self.framework == "torch" and not module.__version__.startswith("1.")
        asserts = is_new_torch and self.name == "binary_cross_entropy"
        slack = 0 if asserts else 0.5  # Resizing a soft target overshoots a little.
        if lowest >= -slack and highest <= 1 + slack:
            return None
        is_bad = (self.labels < -slack) | (self.labels > 1 + slack)
        if asserts:
            return is_bad
        # Trainers leave ignored pixels out with a weight, or from the losses of all pixels.
        if self.given.get("reduction") == "none" or self.given.get("reduce") is False:
            return None
        weight = self.given.get("weight")
        return is_bad if weight is None else is_bad & (weight != 0)

    def counted(self, labels: Any) -> list[tuple[float, int]]:
        """Each value with its count, the commonest first."""
        if "16" in type_name(labels):
            labels = labels.float() if self.framework == "torch" else labels.astype("float32")
        values, counts = sys.modules[self.framework].unique(labels, return_counts=True)
        pairs = [pair for pair in zip(values.tolist(), counts.tolist()) if math.isfinite(pair[0])]
        return sorted(pairs, key=lambda pair: -pair[1])[:MOST_VALUES]

    def described(self) -> dict[str, Any]:
        return {
            "name": self.name,
            "kind": self.kind,
            "framework": self.framework,
            "classes": self.classes,
            "ignore": None if self.ignore is None else int(self.ignore),
            "shape": list(self.labels.shape),
            "needed_shape": self.needed_shape,
            "dtype": type_name(self.labels),
            "stack": stack_of(sys._getframe())[:20],
        }


def watched_loss(probe: Probe, framework: str, name: str, loss: Any) -> Any:
    compiler = getattr(sys.modules[framework], "compiler", None)
    is_compiling = getattr(compiler, "is_compiling", bool)

    def watched(*arguments: Any, **keywords: Any) -> Any:
        if is_compiling():
            return loss(*arguments, **keywords)
        return probe.call_loss(framework, name, loss, arguments, keywords)

    # TorchScript compiles the source of the wrapped loss, but with the wrapper's global names.
    names = getattr(loss, "__globals__", {})
    wrapper: Any = types.FunctionType(watched.__code__, names, name, None, watched.__closure__)
    functools.update_wrapper(wrapper, loss)
    wrapper.__module__, wrapper.__qualname__ = f"{framework}.nn.functional", name  # for pickle
    if framework == "paddle":
        return sys.modules["paddle"].jit.not_to_static(wrapper)
    if isinstance(loss, types.BuiltinFunctionType):
        sys.modules["torch.jit._builtins"]._register_builtin(wrapper, f"aten::{name}")
    return wrapper


# The loaders. Paddle's are made like PyTorch's, down to most names.


def remembered(indices: Iterator[Any], waiting: collections.deque[Any]) -> Iterator[Any]:
    for batch in indices:
        waiting.append(batch)
        yield batch


def _get_sampler(iterator: Any) -> Any:
    return vars(iterator)["_sampler_iter"]


def _set_sampler(iterator: Any, indices: Iterator[Any]) -> None:
    """Workers are given indices ahead of time, and their batches arrive in the same order."""
    waiting = iterator._maskconv_waiting = collections.deque(maxlen=10_000)
    vars(iterator)["_sampler_iter"] = remembered(indices, waiting)


def modules_of_loader(framework: str) -> tuple[Any, Any]:
    """Those with the iterators and with the fetcher."""
    if framework == "torch":
        loader = sys.modules["torch.utils.data.dataloader"]
        return loader, sys.modules["torch.utils.data._utils.fetch"]
    home = (
        "paddle.io.dataloader"
        if "paddle.io.dataloader" in sys.modules
        else "paddle.fluid.dataloader"
    )
    return sys.modules[f"{home}.dataloader_iter"], sys.modules[f"{home}.fetcher"]


_ITERATORS = (
    "_SingleProcessDataLoaderIter",
    "_MultiProcessingDataLoaderIter",
    "_DataLoaderIterSingleProcess",
    "_DataLoaderIterMultiProcess",
)
_MODULES = (*LOSSES, "pycocotools.coco", "PIL.Image")
_ABSENT = object()


class Probe:
    """`on_start` is called once the first batches are written down, and may ask for a stop."""

    def __init__(self, folder: str, steps: int | None, on_start: Callable[[], Any] = bool) -> None:
        self.folder = folder
        self.steps = steps
        self.on_start = on_start
        self.is_on = True
        self.numbers = itertools.count()
        self.replaced: list[tuple[Any, str, Any, Any]] = []
        self.thread = threading.local()
        self.trace_seconds: float = TRACE_SECONDS
        self.traced: set[str] = set()  # the datasets whose first items are done
        self.recent: collections.deque[Batch] = collections.deque(maxlen=RECENT_BATCHES)
        self.pictures: collections.deque[Any] = collections.deque(maxlen=RECENT_PICTURES)
        self.newest: Any = None  # the last batch, as the loader gave it
        self.loader = "none"  # or "map" or "iterable", for the last one that gave a batch
        self.calls = 0
        self.has_new_batch = False
        self.calls_at: collections.Counter[Any] = collections.Counter()
        self.seen: dict[str, Any] = {"batches": 0, "losses": {}, "highest": 0}

    # Writing down.

    def write(self, kind: str, fact: Any, name: str = "") -> None:
        """The last fact of each process, kind and name counts.

        Each gets a new file, since Windows cannot replace one while it is read.
        """
        path = os.path.join(self.folder, f"{kind}-{os.getpid()}-{name}.{next(self.numbers):08}")
        with open(f"{path}.part", "w", encoding="ascii") as file:
            json.dump(fact, file)
        os.replace(f"{path}.part", f"{path}.json")

    def safely(self, function: Callable[..., Any], *arguments: Any) -> Any:
        """A fault of the probe must never break the training."""
        try:
            return function(*arguments)
        except Exception:
            with contextlib.suppress(Exception):
                self.write("trouble", traceback.format_exc())
            return None

    def note_crash(self) -> None:
        if hasattr(sys, "last_value"):
            lines = traceback.format_exception(sys.last_type, sys.last_value, sys.last_traceback)
            self.safely(self.write, "crash", "".join(lines))

    def note_count(self) -> None:
        """It is not written at each batch, which would take time."""
        if self.seen["losses"]:
            self.safely(self.write, "seen", self.seen)

    # Getting in and out.

    def install(self) -> None:
        self.safely(self.write, "started", True)
        sys.meta_path.insert(0, self)
        for name in _MODULES:
            if name in sys.modules:
                self.safely(self.enter, name)

    def uninstall(self) -> None:
        self.is_on = False
        self.note_count()
        self.recent.clear()
        self.newest = None
        sys.meta_path.remove(self)
        for owner, name, before, own in reversed(self.replaced):
            if vars(owner).get(name) is not own:  # A trainer has wrapped it in turn.
                continue
            if before is _ABSENT:
                delattr(owner, name)
            else:
                setattr(owner, name, before)

    def replace(self, owner: Any, name: str, value: Any) -> None:
        self.replaced.append((owner, name, vars(owner).get(name, _ABSENT), value))
        setattr(owner, name, value)

    def wrap(self, owner: Any, name: str, around: Callable[..., Any]) -> None:
        """`around` gets the method, and then the method's arguments."""
        method = getattr(owner, name)

        @functools.wraps(method)
        def wrapper(*arguments: Any, **keywords: Any) -> Any:
            if not self.is_on:
                return method(*arguments, **keywords)
            return around(method, *arguments, **keywords)

        self.replace(owner, name, wrapper)

    def find_spec(self, name: str, path: Any = None, target: Any = None) -> Any:
        """As an import hook, it enters a framework as soon as that is imported."""
        if name not in _MODULES:
            return None
        later = sys.meta_path[sys.meta_path.index(self) + 1 :]
        specs = (
            finder.find_spec(name, path, target) for finder in later if hasattr(finder, "find_spec")
        )
        spec: Any = next(filter(None, specs), None)
        if spec is not None and hasattr(spec.loader, "path"):  # Only then is it this module's own.
            execute = spec.loader.exec_module

            def execute_and_enter(module: types.ModuleType) -> None:
                del spec.loader.exec_module
                execute(module)
                if self.is_on:
                    self.safely(self.enter, name)

            spec.loader.exec_module = execute_and_enter
        return spec

    def enter(self, name: str) -> None:
        if name == "pycocotools.coco":
            self.wrap(sys.modules[name].COCO, "__init__", self.open_coco)
        elif name == "PIL.Image":
            self.wrap(sys.modules[name], "open", self.open_picture)
        else:
            self.enter_framework(name)

    def enter_framework(self, name: str) -> None:
        self.write("framework", name, name)
        functional = sys.modules[f"{name}.nn.functional"]
        script = sys.modules["__main__"]
        for function in LOSSES[name].keys() & vars(functional).keys():
            loss = getattr(functional, function)
            wrapper = watched_loss(self, name, function, loss)
            self.replace(functional, function, wrapper)
            if vars(script).get(function) is loss:  # A notebook has imported it by its name.
                self.replace(script, function, wrapper)
        iterators, fetchers = modules_of_loader(name)
        self.wrap(fetchers._MapDatasetFetcher, "fetch", self.fetch)
        next_batch = functools.partial(self.next_batch, fetchers._MapDatasetFetcher)
        for kind in (
            vars(iterators)[iterator] for iterator in _ITERATORS if iterator in vars(iterators)
        ):
            self.replace(kind, "_sampler_iter", property(_get_sampler, _set_sampler))
            self.wrap(kind, "__next__", next_batch)

    def open_picture(self, open_: Any, *arguments: Any, **keywords: Any) -> Any:
        """Without a loader, the last pictures are the only way back to a file."""
        picture = open_(*arguments, **keywords)
        self.pictures.append(getattr(picture, "filename", ""))
        return picture

    def open_coco(self, start: Any, coco: Any, *arguments: Any, **keywords: Any) -> None:
        """A detector reads its labels once, so no item would lead to their file."""
        start(coco, *arguments, **keywords)
        for path in (*arguments, *keywords.values()):
            self.safely(self.note_coco, coco, path)

    def note_coco(self, coco: Any, path: Any) -> None:
        if path is not None:
            fact = {"path": os.path.abspath(path), "ids": sorted(coco.cats)}
            self.write("coco", fact, str(zlib.crc32(os.fsencode(path))))

    # Watching the loaders.

    def fetch(self, fetch: Any, fetcher: Any, indices: Any, *more: Any, **keywords: Any) -> Any:
        """In a worker, if there are any."""
        read = functools.partial(fetch, fetcher, indices, *more, **keywords)
        if getattr(self.thread, "is_busy", False) or getattr(self.thread, "reading", None):
            return read()
        self.thread.reading = Batch(fetcher, indices)
        try:
            turn = self.safely(self.claim_turn, self.thread.reading)
            if not turn:
                return read()
            tracer = Tracer(self.trace_seconds)
            batch = tracer.run(read)
            self.trace_seconds = tracer.seconds_left
            self.safely(self.write, "items", tracer.parts, turn)
            if tracer.trouble:
                self.safely(self.write, "trouble", tracer.trouble)
            return batch
        finally:
            self.thread.reading = None

    def claim_turn(self, batch: Batch) -> str:
        """A name for the trace, if these are among the first items. All workers share the turns."""
        dataset = batch.fetcher.dataset
        name = f"{type(dataset).__name__}{len(dataset) if hasattr(dataset, '__len__') else ''}"
        if self.trace_seconds <= 0 or name in self.traced:
            return ""
        size = len(batch.indices) if is_batching(batch.fetcher) else 1
        for number in range(math.ceil(FIRST_ITEMS / size)):
            turn = f"{zlib.crc32(name.encode())}-{number}"
            with contextlib.suppress(FileExistsError):
                os.mkdir(os.path.join(self.folder, turn))
                return turn
        self.traced.add(name)
        return ""

    def next_batch(self, fetcher_kind: Any, take: Any, iterator: Any) -> Any:
        self.newest = None
        self.stop_if_asked()
        try:
            batch = self.newest = take(iterator)
        finally:  # A batch that fails has used its indices too.
            self.safely(self.note_batch, fetcher_kind, iterator)
        return batch

    def note_batch(self, fetcher_kind: Any, iterator: Any) -> None:
        known = vars(iterator)
        waiting = known.get("_maskconv_waiting")
        if self.newest is not None:
            self.has_new_batch = True
            self.loader = "map" if known["_dataset_kind"] == 0 else "iterable"
        if not waiting or known["_dataset_kind"] != 0:
            return
        is_batching = known.get("_auto_collation", known.get("_auto_collate_batch"))
        fetcher = fetcher_kind(known["_dataset"], is_batching, known["_collate_fn"], False)
        self.recent.appendleft(Batch(fetcher, waiting.popleft()))

    # Watching the losses.

    def call_loss(self, framework: str, name: str, loss: Any, arguments: Any, keywords: Any) -> Any:
        if not self.is_on or getattr(self.thread, "is_busy", False):
            return loss(*arguments, **keywords)
        # One loss may call another, and so may an item that is read again.
        self.thread.is_busy = True
        try:
            call = self.safely(Call, framework, name, arguments, keywords)
            if call is None or not self.safely(call.can_be_read):
                return loss(*arguments, **keywords)
            highest = self.safely(self.before_loss, call)
            try:
                result = loss(*arguments, **keywords)
            except Exception:
                # Shapes and types are refused at once, even on a GPU, so the loss is their judge.
                self.safely(self.after_refusal, call)
                raise
            if highest is not None:
                self.safely(self.after_loss, call, highest)
            return result
        finally:
            self.thread.is_busy = False

    def before_loss(self, call: Call) -> float | None:
        """Gives the highest label."""
        if call.fails_only_backward:
            self.stop_at_fault(call, "type", [])
        if call.framework == "paddle" and type_name(call.labels)[-2:] not in ("32", "64"):
            return None  # Paddle finds no minimum of other types.
        labels = call.labels.detach()
        lowest = float(labels.min())
        highest = float(labels.max())
        bad = call.bad_labels(lowest, highest)
        if bad is not None:
            self.stop_at_fault(call, "value", call.counted(bad.detach()))
        return highest

    def after_loss(self, call: Call, highest: float) -> None:
        is_new_batch = self.begins_batch()
        if is_new_batch:
            self.stop_if_asked()
            self.seen["batches"] += 1
        self.note_good_labels(call, highest)
        if is_new_batch and self.seen["batches"] == FIRST_BATCHES:
            self.on_start()

    def after_refusal(self, call: Call) -> None:
        misfit = call.misfit()
        if misfit:
            self.stop_at_fault(call, misfit, [])

    def begins_batch(self) -> bool:
        """Without a loader, a batch begins whenever the first loss is called again."""
        if getattr(self.thread, "reading", None):
            return False
        if self.loader != "none":
            is_new = self.has_new_batch
            self.has_new_batch = False
            return is_new
        frame: Any = sys._getframe()
        while frame.f_back and whose(frame.f_code.co_filename) in ("python", "foundation"):
            frame = frame.f_back
        place = (frame.f_code, frame.f_lineno)
        self.calls_at[place] += 1
        return bool(self.calls_at[place] > self.seen["batches"])

    def note_good_labels(self, call: Call, highest: float) -> None:
        seen = self.seen
        is_start = seen["batches"] <= FIRST_BATCHES and self.calls < 20 * FIRST_BATCHES
        self.calls += 1
        has_news = highest > seen["highest"] and seen["highest"] < 1
        seen["highest"] = max(seen["highest"], highest)
        if is_start:
            if call.name not in seen["losses"]:
                seen["losses"][call.name] = dict(call.described(), values=[])
                self.safely(self.note_first_batch, call)
            loss = seen["losses"][call.name]
            values = {value for value, _ in call.counted(call.labels.detach())}
            loss["values"] = sorted(values.union(loss["values"]))[-MOST_VALUES:]
        if is_start or has_news or seen["batches"] == FIRST_BATCHES:
            self.write("seen", seen)

    def note_first_batch(self, call: Call) -> None:
        """Its masks as they left the loader, and then as the loss got them."""
        tracer = Tracer(TRACE_SECONDS)
        tracer.note_masks(self.newest, None, 0)
        if tracer.part["steps"]:
            tracer.known.clear()  # They are a step of their own, even if nothing has changed.
            tracer.note_result(call.labels, None, 0)
            self.write("handover", tracer.part, call.name)

    def stop_if_asked(self) -> None:
        """Only the training itself stops. It would wait forever for a thread or a worker."""
        processes = sys.modules.get("multiprocessing")
        is_worker = processes is not None and processes.current_process().daemon
        if is_worker or threading.current_thread() is not threading.main_thread():
            return
        if os.path.exists(os.path.join(self.folder, STOP_FILE)):
            raise Stop(1)
        if self.steps is not None and self.seen["batches"] >= self.steps:
            self.note_count()
            self.safely(self.write, "done", True)
            raise Stop(0)

    def stop_at_fault(self, call: Call, kind: str, values: list[tuple[float, int]]) -> None:
        present = [value for value, _ in call.counted(call.labels.detach())] if values else []
        pictures = filter(None, self.pictures.copy())  # A loader's thread may add to them.
        fault = {
            "kind": kind,
            "loss": call.described(),
            "values": values,
            "present": present,
            "time": time.time(),
            "loader": self.loader,
            "pictures": [os.path.abspath(os.fsdecode(path)) for path in pictures],
        }
        self.write("fault", fault)  # Already now, in case reading the item again never ends.
        reading = getattr(self.thread, "reading", None)
        batches = [reading] if reading else list(self.recent)
        sought = None
        if values:
            sought = Sought(values[0][0], self.safely(photo_slots, self.newest, present) or set())
        if sought and self.newest is not None:
            fault["is_in_batch"] = self.safely(sought.is_in, self.newest)
        if batches:
            fault["replay"] = self.safely(replay, batches, sought)
        self.safely(self.write, "fault", fault)
        # A loader passes on only an ordinary error, which one_hot is about to raise.
        if not reading:
            raise Stop(1)


# Starting as `sitecustomize`.


def start_from(folder: str) -> None:
    with open(os.path.join(folder, SETTINGS_FILE), encoding="ascii") as file:
        probe = Probe(folder, json.load(file)["steps"])
    probe.install()
    atexit.register(probe.note_crash)
    atexit.register(probe.note_count)


def run_hidden_sitecustomize(folder: str) -> None:
    """Python runs only the first one that it finds, which is this file."""
    sys.path[:] = [entry for entry in sys.path if os.path.abspath(entry) != folder]
    own = sys.modules.pop("sitecustomize")
    try:
        import sitecustomize  # type: ignore[import-not-found]  # noqa: F401
    except ModuleNotFoundError as error:
        if error.name != "sitecustomize":
            raise
    finally:
        sys.modules.setdefault("sitecustomize", own)


if __name__ == "sitecustomize":
    _folder = os.path.dirname(os.path.abspath(__file__))
    with contextlib.suppress(Exception):
        start_from(_folder)
    run_hidden_sitecustomize(_folder)
