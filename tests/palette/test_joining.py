"""Joining palettes gives the right classes, with work that grows as the classes do."""

import cProfile
import random
import string

from maskconv.palette import growing, joining, mapping
from maskconv.palette.classes import from_rows
from maskconv.palette.rows import Row
from maskconv.rules.labels import alike_pairs


def calls_to_join(total):
    rng = random.Random(0)
    names = ["".join(rng.choices(string.ascii_lowercase, k=9)) for _ in range(2 * total)]
    palettes = [from_rows([Row(name) for name in half]) for half in (names[::2], names[1::2])]
    options = mapping.MapOptions(map=tuple((name, f"new {name}") for name in names[::3]))
    with cProfile.Profile() as profile:
        parts = [mapping.mapped(p, options, by_id=False, is_counted=False) for p in palettes]
        after = joining.joined(parts, keeps_all=False)
        reading = joining.reading_of(parts[0], after, by_id=False)
        assert [reading.index_of(name) for name in names[::2]] == list(range(total))
        growing.grown(*palettes, may_rename=True, ids_ascend=True)
        alike_pairs({name: [str(number % 2)] for number, name in enumerate(names)})
    return sum(entry.callcount for entry in profile.getstats())


def test_four_times_the_classes_take_four_times_the_calls():
    assert calls_to_join(400) < 5 * calls_to_join(100)


def test_names_of_two_datasets_that_look_alike():
    first = ["car", "traffic light", "bicycle", "person", "cat", "trucks", "truck"]
    second = ["cars", "TrafficLight", "bicylce", "persn", "cot"]
    sources = {name: ["a"] for name in first} | {name: ["b"] for name in second}
    assert alike_pairs(sources) == list(zip(first[:4], second[:4], strict=True))


def test_another_name_of_a_class_can_become_a_new_class():
    before = from_rows([Row("background"), Row("car"), Row("van", 1)])
    options = mapping.MapOptions(map=(("van", "truck"),))
    part = mapping.mapped(before, options, by_id=False, is_counted=False)
    after = joining.joined([part], keeps_all=False)
    assert [row.name for row in after.by_index] == ["background", "car", "truck"]
    reading = joining.reading_of(part, after, by_id=False)
    assert [reading.index_of(name) for name in ("car", "van")] == [1, 2]
