"""What the writers of masks share."""

from __future__ import annotations

from functools import partial

from maskconv.formats.writer import Writer, list_names, lists_with_photos, no_share, one_file

mask_writer = partial(
    Writer,
    files=one_file(".png"),
    documents=list_names,
    finish=lists_with_photos,
    share_of=no_share,
    can_skip=True,
    ignores_no_data=True,
)
