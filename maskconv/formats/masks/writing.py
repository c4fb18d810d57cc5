"""What the writers of masks share."""

from __future__ import annotations

from functools import partial

from maskconv.formats.writer import (
    Writer,
    list_names,
    lists_with_photos,
    mask_file,
    no_share,
)

mask_writer = partial(
    Writer,
    files=mask_file,
    documents=list_names,
    finish=lists_with_photos,
    share_of=no_share,
    can_skip=True,
    ignores_no_data=True,
)
