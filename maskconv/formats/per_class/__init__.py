"""A binary mask for each class, as `CLASS/NAME.png` or as `NAME_CLASS.png`."""

from __future__ import annotations

from maskconv.formats.format import Format, Holds
from maskconv.formats.per_class import listing, reader, writer
from maskconv.formats.writer import Writer, no_share

FORMAT = Format(
    title="masks for each class",
    holds=Holds(bitmaps=True, class_table=True),
    resembles=listing.resembles,
    open=listing.open_dataset,
    palette=listing.palette,
    read=reader.read,
    writer=Writer(
        layout=writer.LAYOUT,
        files=writer.file_names,
        documents=writer.document_names,
        write=writer.write,
        finish=writer.finish,
        share_of=no_share,
    ),
    overlap="smallest",
)
