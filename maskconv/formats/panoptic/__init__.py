"""COCO panoptic: a JSON file that lists the segments, and a PNG of segment ids for each photo."""

from maskconv.formats.format import Format, Holds
from maskconv.formats.panoptic import reader, writer

FORMAT = Format(
    title="COCO panoptic file",
    holds=Holds(one_file=True, crowds=True, bitmaps=True, class_table=True),
    suffixes=(".json",),
    recognize=reader.recognize,
    open=reader.open_dataset,
    palette=reader.palette,
    read=reader.read,
    writer=writer.WRITER,
    unlabeled="ignore",
)
