"""The kinds of frame."""

from maskconv.frames.maps import MapFrame

Frame = MapFrame
