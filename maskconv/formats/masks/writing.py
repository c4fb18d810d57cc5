"""What the writers of masks share."""

from __future__ import annotations

from functools import partial

from maskconv.formats.lists import list_names, lists_with_photos
from maskconv.formats.writer import Writer, no_share, one_file

mask_writer = partial(
    Writer,
    files=one_file(".png"),
    documents=list_names,
    finish=lists_with_photos,
    share_of=no_share,
    can_skip=True,
)
