"""Small MMEngine configs with their results, which both our reader and MMEngine must give."""

from maskconv.trainers.python_config.values import UNKNOWN

BASE = "n = 19\nmodel = dict(head=dict(type='FCN', num_classes=n), sizes=[1, 2])\n"
NEW = "from mmengine.config import read_base\nwith read_base():\n    from .base import *\n"


def old(text):
    return {"base.py": BASE, "main.py": f"_base_ = './base.py'\n{text}"}


def new(text):
    return {"base.py": BASE, "main.py": NEW + text}


def model(num_classes=19, sizes=(1, 2)):
    return {"model": {"head": {"type": "FCN", "num_classes": num_classes}, "sizes": list(sizes)}}


EXAMPLES = {
    "dicts merge and lists replace": (
        old("model = dict(head=dict(num_classes=3), sizes=[5])"),
        model(3, [5]),
    ),
    "a variable changes nothing inherited": (old("n = 3"), {"n": 3, **model()}),
    "delete": (
        old("model = dict(head=dict(_delete_=True, type='PSP'))"),
        {"model": {"head": {"type": "PSP"}, "sizes": [1, 2]}},
    ),
    "changing the base": (
        old("head = _base_.model.head\nhead.num_classes += 1\n_base_.model['sizes'].append(3)"),
        model(20, [1, 2, 3]),
    ),
    "a list put in the base is copied": (
        old("sizes = [7]\n_base_.model.sizes = sizes\nsizes.append(8)"),
        model(19, [7]),
    ),
    "a placeholder is filled in last": (
        old("a = [{{ _base_.model.head.num_classes }}]\n_base_.model.head.num_classes = 4"),
        {"a": [4]},
    ),
    "file and environment placeholders": (
        old("a = 'runs/{{fileBasenameNoExtension}}'\nb = {{'$MASKCONV_NOT_SET:7'}}"),
        {"a": "runs/main", "b": 7},
    ),
    "a plain update replaces": (
        old("a = dict(b=dict(c=1))\na.update(b=dict(d=2))"),
        {"a": {"b": {"d": 2}}},
    ),
    "comprehensions and loops": (
        old(
            "names = ('sky', 'road')\n"
            "a = [dict(n=len(names), i=i) for i in range(4) if i % 2]\n"
            "b = {f'{name}_{i}': -i for i, name in enumerate(names)}\n"
            "for head in a:\n    head['n'] *= 2\n"
            "c = [1.0] * 2 + [0.1] if 'sky' in names else None\n"
        ),
        {
            "a": [{"n": 4, "i": 1}, {"n": 4, "i": 3}],
            "b": {"sky_0": 0, "road_1": -1},
            "c": [1.0, 1.0, 0.1],
        },
    ),
    "a deep copy is separate": (
        old("import copy\na = copy.deepcopy(_base_.model)\na.head.num_classes = 2"),
        {"a": model(2)["model"], **model()},
    ),
    "new style: assignment replaces": (new("model = dict(a=1)"), {"model": {"a": 1}}),
    "new style: update merges": (new("model.update(head=dict(num_classes=3))"), model(3)),
    "new style: merge can delete": (
        new("model.merge(dict(head=dict(_delete_=True, type='PSP')))"),
        {"model": {"head": {"type": "PSP"}, "sizes": [1, 2]}},
    ),
}


def differences(ours, theirs, keys=()):
    """Each place where the trees differ: its keys, their value, and whether ours is unknown."""
    if ours is UNKNOWN:
        yield keys, theirs, True
    elif isinstance(ours, dict) and isinstance(theirs, dict):
        for key in {*ours, *theirs}:
            yield from differences(ours.get(key, ...), theirs.get(key, ...), (*keys, key))
    elif type(ours) is not type(theirs):
        yield keys, theirs, False
    elif isinstance(ours, list | tuple) and len(ours) == len(theirs):
        for index, pair in enumerate(zip(ours, theirs, strict=True)):
            yield from differences(*pair, (*keys, index))
    elif ours != theirs:
        yield keys, theirs, False
