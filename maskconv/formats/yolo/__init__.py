"""Ultralytics' segmentation labels: a text file for each photo, with a polygon in each row."""

from maskconv.formats.format import Format, Holds
from maskconv.formats.outlining import OutlineOptions
from maskconv.formats.reading import SizeOptions
from maskconv.formats.writer import Layout, Writer, no_share, one_file
from maskconv.formats.yolo import listing, reader, rows, writer

FORMAT = Format(
    title="YOLO labels",
    holds=Holds(for_detectors=True, class_table=True, upright=True),
    suffixes=(".txt",),
    recognize=listing.recognize,
    lacks_outlines=listing.lacks_outlines,
    open=listing.open_dataset,
    palette=listing.palette,
    fingerprint=reader.fingerprint,
    read=reader.read,
    review=reader.review,
    edit=rows.edit,
    writer=Writer(
        purpose="objects",
        options=OutlineOptions,
        layout=Layout("labels/{split}/{key}", "images/{split}/{key}"),
        files=one_file(".txt"),
        documents=writer.document_names,
        write=writer.write,
        finish=writer.finish,
        share_of=no_share,
        caches=("labels/{split}.cache",),
        category_ids=writer.class_numbers,
        needs_unlabeled=False,
    ),
    options=SizeOptions,
    overlap="smallest",
    unlabeled="background",
)
