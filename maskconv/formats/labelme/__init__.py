"""labelme JSON, from 2017 to version 7, and X-AnyLabeling's dialect of it."""

from dataclasses import replace
from functools import partial

from maskconv.formats.format import Format, Holds
from maskconv.formats.label_files import palette_of_labels
from maskconv.formats.labelme import reader, writer
from maskconv.formats.outlining import OutlineOptions
from maskconv.formats.review import review_objects
from maskconv.formats.writer import Writer, no_share, one_file, split_list_names

_WRITER = Writer(
    options=OutlineOptions,
    files=one_file(".json"),
    documents=split_list_names,
    write=writer.write,
    finish=writer.finish,
    share_of=no_share,
    needs_unlabeled=False,
    writes_json=True,
)

FORMAT = Format(
    title="labelme files",
    holds=Holds(crowds=True, upright=True),
    suffixes=(".json",),
    recognize=reader.recognize,
    open=reader.open_dataset,
    palette=palette_of_labels,
    read=reader.read,
    review=partial(review_objects, editor="labelme"),
    edit=writer.edit,
    writer=_WRITER,
    rewriter=replace(_WRITER, purpose="rewrite", write=writer.rewrite),
)
