"""A mask's runs as the compressed rows of a PNG, without ever making its pixels.

In Deflate (RFC 1951), a run is its value, followed by "repeat the last byte so many times". All
masks share one set of Huffman codes here, so the bits of a run come from two tables.
"""

from __future__ import annotations

from collections.abc import Iterable, Sequence
from functools import cache
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from maskconv.pixels.forms import RowRuns
from maskconv.pixels.runs import Ints, run_lengths

_WIDEST = 2048  # The bits of a run across such a row still fit into one word of 64.
_MOST_PIXELS = 1 << 26  # The checksum's sums still fit as well.
# zlib packs better, so it gets the small and the busy masks, for which it is as quick.
_FEWEST_PIXELS, _LEAST_MEAN_RUN = 100_000, 48

_END, _SHORTEST, _LONGEST = 256, 3, 258  # the last symbol of a block, and the limits of a repeat
# The length of each symbol's code: 256 values, the end, and 29 kinds of repeat. The first classes,
# the usual ignore value and the longest repeat are the most frequent. No code is left unused.
_CODE_LENGTHS = [4, *[7] * 31, *[10] * 32, *[11] * 191, 7, 11, *[6] * 28, 3]
_EXTRA_BITS = [0] * 8 + [bits for bits in range(1, 6) for _ in range(4)]

Words = NDArray[np.uint64]


class _Bits(NamedTuple):
    """The lowest bit is written first."""

    number: int
    length: int


class _Table(NamedTuple):
    numbers: Words
    counts: Words


def suits(runs: RowRuns) -> bool:
    height, width = runs.shape
    fewest = max(_FEWEST_PIXELS, len(runs.starts) * _LEAST_MEAN_RUN)
    return width <= _WIDEST and fewest <= height * width <= _MOST_PIXELS


def deflate_rows(runs: RowRuns) -> bytes:
    """A zlib stream of the rows, each with the filter None in front."""
    height, width = runs.shape
    values, starts, row_firsts = _cut_at_rows(runs)
    lengths = run_lengths(starts, height * width)
    heads, tails = _heads(), _tails()
    kinds = np.minimum(lengths, 1 + _SHORTEST) << 8 | values
    kinds[row_firsts] += len(heads.numbers) // 2
    counts = heads.counts.take(kinds)
    numbers = tails.numbers.take(lengths) << counts | heads.numbers.take(kinds)
    counts += tails.counts.take(lengths)
    checksum = _adler32(values, starts, lengths, row_firsts, height * (1 + width))
    return b"".join([b"\x78\x01", _block(numbers, counts), checksum.to_bytes(4, "big")])


def _cut_at_rows(runs: RowRuns) -> tuple[Ints, Ints, Ints]:
    """Values and starts, with one more run at each row's start. Then the places of those."""
    height, width = runs.shape
    row_starts = np.arange(0, height * width, width, dtype=np.int64)
    before = runs.starts.searchsorted(row_starts, "right")
    added = before + np.arange(height)
    steps = np.empty(len(runs.starts) + height, np.int64)
    steps[:], steps[0], steps[added] = 1, 0, 0
    sources = steps.cumsum()  # the run that each is a part of
    starts = runs.starts.take(sources)
    starts[added] = row_starts
    return runs.values.take(sources).astype(np.int64), starts, added


def _adler32(values: Ints, starts: Ints, lengths: Ints, row_firsts: Ints, total: int) -> int:
    """It sums the bytes, and also each byte times its distance from the end."""
    sums = values * lengths
    row_sums = np.add.reduceat(sums, row_firsts)
    plain = int(row_sums.sum())
    # A byte's offset is its pixel's, plus one for the filter of each row so far.
    offsets = (int(sums.dot(2 * starts + lengths)) - plain) // 2
    offsets += int(row_sums.dot(np.arange(1, len(row_sums) + 1)))
    return (total * (1 + plain) - offsets) % 65521 << 16 | (1 + plain) % 65521


def _block(numbers: Words, counts: Words) -> bytes:
    """The opening, these bits and the end, one after another."""
    opening, closing = _frame()
    numbers = np.concatenate([opening.numbers, numbers, closing.numbers])
    counts = np.concatenate([opening.counts, counts, closing.counts])
    places = counts.cumsum() - counts
    shifts = places & np.uint64(63)
    # The last that begins in each word. Only these can reach into the next.
    lasts = (shifts + counts > np.uint64(63)).nonzero()[0]
    # No two share a bit, so a word is the difference of two running totals, even past an overflow.
    totals = (numbers << shifts).cumsum()
    words = np.concatenate([totals.take(lasts), totals[-1:]])
    words[1:] = words[1:] - words[:-1]
    words[1:] |= numbers.take(lasts) >> np.uint64(1) >> np.uint64(63) - shifts.take(lasts)
    return words.astype("<u8", copy=False).tobytes()[: (int(places[-1] + counts[-1]) + 7) // 8]


def _joined(parts: Iterable[_Bits]) -> _Bits:
    number = count = 0
    for part in parts:
        number, count = number | part.number << count, count + part.length
    return _Bits(number, count)


def _table(rows: Sequence[_Bits]) -> _Table:
    return _Table(*(np.array(column, np.uint64) for column in zip(*rows, strict=True)))


def _huffman_codes(lengths: Sequence[int]) -> list[_Bits]:
    """They count upward from the shortest, and each is written from its highest bit."""
    codes, share = {}, 0  # of all codes, in 2**15 parts
    for length, symbol in sorted(zip(lengths, range(len(lengths)), strict=True)):
        codes[symbol] = _Bits(int(f"{share:015b}"[:length][::-1], 2), length)
        share += 1 << 15 - length
    return [codes[symbol] for symbol in range(len(lengths))]


@cache
def _symbols() -> list[_Bits]:
    return _huffman_codes(_CODE_LENGTHS)


@cache
def _frame() -> tuple[_Table, _Table]:
    # It is the last block, and has codes of its own: 286 for symbols, and two for distances.
    opening = [_Bits(1, 1), _Bits(2, 2), _Bits(286 - 257, 5), _Bits(2 - 1, 5), _Bits(19 - 4, 4)]
    # Their lengths are written in a code too, in which each of 0 to 15 has four bits.
    opening += [_Bits(0, 3)] * 3 + [_Bits(4, 3)] * 16
    four_bits = _huffman_codes([4] * 16)
    opening += [four_bits[length] for length in (*_CODE_LENGTHS, 1, 1)]
    return _table(opening), _table([_symbols()[_END]])


@cache
def _heads() -> _Table:
    """By length (up to 4) and value, and then the same after a row's filter.

    A run that is too short for a repeat has its value each time.
    """
    numbers, counts = _table(_symbols()[:256])
    twice = numbers << counts | numbers
    numbers = np.concatenate([0 * numbers, numbers, twice, twice << counts | numbers, numbers])
    counts = np.outer(np.array([0, 1, 2, 3, 1], np.uint64), counts).reshape(-1)
    zero, its_count = map(np.uint64, _symbols()[0])
    return _Table(
        np.concatenate([numbers, numbers << its_count | zero]),
        np.concatenate([counts, counts + its_count]),
    )


@cache
def _tails() -> _Table:
    """By a run's length: the repeats that follow its value."""
    repeats = [_Bits(0, 0)] * _SHORTEST
    for code, extra in zip(_symbols()[_END + 1 :], _EXTRA_BITS, strict=False):
        # The distance comes last. It is always one byte back, whose code is a single 0.
        count = code.length + extra + 1
        repeats += [_Bits(code.number | n << code.length, count) for n in range(1 << extra)]
    longest = repeats[_LONGEST] = _joined([_symbols()[-1], _Bits(0, 1)])
    repeats += [_joined([repeats[_LONGEST + n - _SHORTEST], repeats[_SHORTEST]]) for n in (1, 2)]
    numbers, counts = _table(repeats)
    times = np.maximum(np.arange(-1, _WIDEST) - _SHORTEST, 0) // _LONGEST
    rest = np.maximum(np.arange(-1, _WIDEST) - times * _LONGEST, 0)
    leads = _table([_joined([longest] * n) for n in range(times[-1] + 1)])
    lead_counts = leads.counts[times]
    return _Table(numbers[rest] << lead_counts | leads.numbers[times], counts[rest] + lead_counts)
