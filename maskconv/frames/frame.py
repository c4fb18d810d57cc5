"""The kinds of frame."""

from maskconv.frames.maps import MapFrame
from maskconv.frames.scans import ScanFrame

Frame = MapFrame | ScanFrame


def on_map(frame: Frame | None) -> MapFrame | None:
    return frame if isinstance(frame, MapFrame) else None


def of_volume(frame: Frame | None) -> ScanFrame | None:
    """None for a flat image."""
    return frame if isinstance(frame, ScanFrame) else None
