"""The commands: thin calls of the public functions."""

from __future__ import annotations

import os
import signal
import sys
import threading
import time
from collections.abc import Callable, Collection
from functools import partial
from typing import TYPE_CHECKING, Any, NoReturn

import click

import maskconv as api
from maskconv.cli.flags import JSON, LIST_BAD, QUIET, flags_of, format_flag, out_flag
from maskconv.cli.group import Group, LazyCommand, Parameters
from maskconv.cli.output import Result, run
from maskconv.formats.table import format_named
from maskconv.options import Decoding, bad_option, build

if TYPE_CHECKING:
    from maskconv.model import Report


_DESKTOP = {"DISPLAY", "WAYLAND_DISPLAY", "BROWSER"}
_SOURCE = click.Argument(["src"], default=".")
_OUT = out_flag("FOLDER", "Write to this folder. By default it is named after the format.")


@click.group(
    cls=Group,
    context_settings={"help_option_names": ["-h", "--help"], "max_content_width": 100},
    epilog="\b\nExample:\n  maskconv check my_data\n  maskconv fix my_data -o fixed\n"
    "  maskconv convert fixed --for mmseg -o train",
)
@click.version_option(api.__version__, prog_name="maskconv", message="%(prog)s %(version)s")
def maskconv() -> None:
    """Check, fix and convert the labels of a segmentation dataset.

    The exit status is 0 if there are no errors, 1 if the data has errors, and 2 if the command
    could not run.
    """


def _add(
    name: str,
    function: Callable[..., Result],
    text: str,
    example: str,
    parameters: Callable[[], Parameters],
    **settings: Any,
) -> None:
    maskconv.add_command(
        LazyCommand(
            name,
            parameters,
            callback=partial(run, function),
            help=text,
            short_help=text.partition("\n")[0],
            epilog=f"\b\nExample:\n  maskconv {name} {example}",
            **settings,
        )
    )


def _add_shortcut(name: str, text: str, example: str, without: str) -> None:
    """`without` has the keywords that make no sense between these two formats."""
    source, target = name.split("2")
    function = partial(_convert, source=source, target=target)
    _add(name, function, text, example, lambda: _flags_between([(source, target)], without.split()))


def _flags_between(pairs: list[tuple[str, str]], without: Collection[str]) -> Parameters:
    from maskconv.commands.conversion import RECORDS, writer_for

    own = []
    for source, target in pairs:
        own += [format_named(source).options, writer_for(target, rewrites=source == target).options]
    return [_SOURCE, _OUT, *flags_of([RECORDS[0], *own, *RECORDS], without=without), JSON, QUIET]


def _convert(**keywords: Any) -> Report:
    return api.convert(**keywords)


def _convert_flags() -> Parameters:
    from maskconv.commands.call import format_records
    from maskconv.commands.conversion import RECORDS
    from maskconv.commands.convert import ForTrainer
    from maskconv.opening.options import Stitching

    return [
        click.Argument(["src"], nargs=-1),
        format_flag("source", "Read this format. By default it is recognized."),
        format_flag("target", "Write this format. The default is index."),
        *flags_of([ForTrainer, Stitching]),
        _OUT,
        *flags_of([RECORDS[0], *format_records(writers=True), *RECORDS]),
        JSON,
        QUIET,
    ]


def _remap(src: str, **keywords: Any) -> Report:
    from maskconv.commands.convert import formats_of_remap
    from maskconv.dataset.folders import Selection

    source, target = formats_of_remap(src, build(Selection, keywords), build(Decoding, keywords))
    return api.convert(src, source=source, target=target, remap_ids=source == target, **keywords)


def _remap_flags() -> Parameters:
    without = ("remap_ids", "overlap", "unlabeled", "crowd")
    return _flags_between([("ids", "index"), ("coco", "coco")], without)


def _check(paths: tuple[str, ...] = (), **keywords: Any) -> Report:
    return api.check(*paths, **keywords)


def _check_flags() -> Parameters:
    from maskconv.commands.check import RECORDS

    flags = [*flags_of(RECORDS), *_reader_flags()]
    return [click.Argument(["paths"], nargs=-1), *flags, LIST_BAD, JSON, QUIET]


def _fix(paths: tuple[str, ...] = (), **keywords: Any) -> Report:
    # A scheduler ends a job with SIGTERM, which would otherwise leave the hidden copy behind.
    before = signal.signal(signal.SIGTERM, lambda number, _: sys.exit(128 + number))
    try:
        return api.fix(*paths, **keywords)
    finally:
        signal.signal(signal.SIGTERM, before)


def _fix_flags() -> Parameters:
    from maskconv.commands.fix import RECORDS

    out = out_flag("FOLDER", "Write the copy to this new folder. The default is `fixed`.")
    flags = [out, *flags_of(RECORDS), *_reader_flags()]
    return [click.Argument(["paths"], nargs=-1), *flags, LIST_BAD, JSON, QUIET]


def _reader_flags() -> Parameters:
    """Those that say how a format's files are read. Repairs are for a conversion."""
    from maskconv.commands.call import format_records

    return flags_of(format_records(writers=False), without=("tolerance", "mend"))


def _compare(**keywords: Any) -> Report:
    return api.compare(**keywords)


def _compare_flags() -> Parameters:
    from maskconv.commands.compare import RECORDS

    sides = [click.Argument(["truth"]), click.Argument(["other"], metavar="PREDICTIONS")]
    return [*sides, *flags_of(RECORDS), *_reader_flags(), JSON, QUIET]


def _view(data: str, predictions: str | None = None, **keywords: Any) -> NoReturn:
    import webbrowser

    from maskconv.commands.view import viewing
    from maskconv.messages import printable
    from maskconv.report.summary import dataset_line

    with viewing([data, *filter(None, [predictions])], keywords) as viewer:
        click.echo(printable(dataset_line(viewer.catalog.source.summary)))
        click.echo(f"Open this address in a browser. Press Ctrl-C to stop.\n  {viewer.address}")
        # Without a desktop, a text browser would take over the terminal.
        has_desktop = sys.platform != "linux" or os.environ.keys() & _DESKTOP
        if has_desktop and not keywords.get("no_browser"):
            threading.Thread(target=webbrowser.open, args=[viewer.address], daemon=True).start()
        viewer.examine()
        while True:
            time.sleep(1)  # On Windows, no other wait hears Ctrl-C.


def _view_flags() -> Parameters:
    from maskconv.commands.view import RECORDS

    paths = [click.Argument(["data"], default="."), click.Argument(["predictions"], required=False)]
    return [*paths, *flags_of(RECORDS, without=("min_iou", "scheduler")), *_reader_flags()]


def _watch(command: tuple[str, ...] = (), **keywords: Any) -> tuple[Report, int]:
    from maskconv.commands.watch import WatchOptions, watch_command

    is_json = click.get_current_context().params["json"]
    return watch_command(command, build(WatchOptions, keywords), to_stderr=is_json)


def _watch_flags() -> Parameters:
    from maskconv.commands.watch import WatchOptions

    return [click.Argument(["command"], nargs=-1), *flags_of([WatchOptions]), JSON, QUIET]


def _palette(**keywords: Any) -> Report:
    return api.draft_palette(**keywords)


def _palette_flags() -> Parameters:
    from maskconv.commands.conversion import RECORDS

    taken = (
        "images",
        "pair",
        "include",
        "exclude",
        "dry_run",
        "overwrite",
        "encoding",
        "max_pixels",
    )
    return [
        _SOURCE,
        out_flag("FILE", "Write to this file. The default is palette.yml."),
        format_flag("source", "Read this format. By default it is recognized."),
        *flags_of(RECORDS, only=(*taken, "palette_encoding", "workers")),
        *_reader_flags(),
        JSON,
        QUIET,
    ]


def _explain(text: tuple[str, ...] = (), **_: Any) -> str:
    if text in ((), ("-",)):
        if sys.stdin.isatty() and not text:
            raise bad_option(
                "nothing to explain", "Give a rule or an error's text, or pipe a log in."
            )
        from maskconv.commands.explain import text_of_log

        return api.explain(text_of_log(sys.stdin.buffer.read()))
    return api.explain(" ".join(text))


_add(
    "check",
    _check,
    "Find the files that will crash or spoil a training run.\n\nPATHS are label files in any "
    "format, or folders of them; by default, the current folder.",
    "masks --num-classes 2 --images photos\n  maskconv check --config configs/my_model.yml",
    _check_flags,
)
_add(
    "view",
    _view,
    "Look at every label in your browser.\n\nDATA is a folder or a file in any format. With "
    "PREDICTIONS, it is the TRUTH, and you see where the two differ. No file is changed.",
    "my_data\n  maskconv view my_data predictions --split val",
    _view_flags,
)
_add(
    "fix",
    _fix,
    "Write a corrected copy of the labels, and say what is left.\n\nIt takes the same PATHS and "
    "flags as check. Your own files are never changed.",
    "masks --num-classes 2 -o fixed",
    _fix_flags,
)
_add(
    "watch",
    _watch,
    "Run a training, and name the file or the line behind a bad label.\n\nCOMMAND is what you "
    "type to train with PyTorch or Paddle. It runs unchanged, and its environment needs no "
    "maskconv.",
    "-- python train.py --epochs 1\n  maskconv watch --steps 20 -- python tools/train.py my.py",
    _watch_flags,
    context_settings={"allow_interspersed_args": False},  # PowerShell may drop the `--`.
)
_add(
    "compare",
    _compare,
    "Measure how far two sets of labels agree.\n\nTRUTH and PREDICTIONS are files or folders "
    "in any formats. PREDICTIONS may also be a second person's labels, or a conversion.",
    "masks predictions --report compare.html",
    _compare_flags,
)
_add(
    "explain",
    _explain,
    "Explain a rule, or a trainer's error message.\n\nTEXT can also be piped in. "
    "`rules` lists the rules.",
    '"Target 76 is out of bounds"',
    lambda: [click.Argument(["text"], nargs=-1), JSON],
)
_add(
    "palette",
    _palette,
    "Create a palette from labels, a class table or a preset.",
    "color_masks -o palette.yml",
    _palette_flags,
)
_add_shortcut(
    "rgb2index",
    "Convert color masks to index masks.",
    "color_masks --palette palette.yml -o labels",
    without="num_classes overlap crowd drop",
)
_add_shortcut(
    "labelme2index",
    "Convert labelme files to index masks.",
    "annotated -o labels",
    without="num_classes",
)
_add_shortcut(
    "coco2index",
    "Convert a COCO file to index masks.",
    "instances.json -o labels",
    without="num_classes",
)
_add_shortcut(
    "labelme2coco",
    "Convert labelme files to COCO.",
    "annotated --remap-ids --split train=0.8,val=0.2 --copy-images -o dataset",
    without="num_classes overlap unlabeled",
)
_add_shortcut(
    "index2rgb",
    "Convert index masks to color masks that you can look at.",
    "labels -o colored",
    without="overlap unlabeled crowd drop",
)
_add(
    "remap",
    _remap,
    "Renumber the ids of masks or of a COCO file, so that they have no gaps.",
    "gtFine_labelIds --palette cityscapes -o labels",
    _remap_flags,
)
_add(
    "convert",
    _convert,
    "Convert labels to another format, or to a folder for a trainer.\n\nSRC is a folder or a file. "
    "Its format, classes, photos and splits are recognized. Several become one dataset.",
    "my_data --for mmseg -o train\n  maskconv convert my_data --to coco -o dataset",
    _convert_flags,
)
