"""The class tables of well-known datasets."""

from __future__ import annotations

from collections.abc import Callable

from maskconv.model import IGNORE, Color
from maskconv.palette.derived import BLACK, VOID_COLOR, voc_color
from maskconv.palette.rows import Row

_VOC = (
    "background,aeroplane,bicycle,bird,boat,bottle,bus,car,cat,chair,cow,diningtable,dog,horse,"
    "motorbike,person,pottedplant,sheep,sofa,train,tvmonitor"
)

# In id order. An empty name is an id that the 2017 release does not use.
_COCO = (
    "background,person,bicycle,car,motorcycle,airplane,bus,train,truck,boat,traffic light,"
    "fire hydrant,,stop sign,parking meter,bench,bird,cat,dog,horse,sheep,cow,elephant,bear,zebra,"
    "giraffe,,backpack,umbrella,,,handbag,tie,suitcase,frisbee,skis,snowboard,sports ball,kite,"
    "baseball bat,baseball glove,skateboard,surfboard,tennis racket,bottle,,wine glass,cup,fork,"
    "knife,spoon,bowl,banana,apple,sandwich,orange,broccoli,carrot,hot dog,pizza,donut,cake,chair,"
    "couch,potted plant,bed,,dining table,,,toilet,,tv,laptop,mouse,remote,keyboard,cell phone,"
    "microwave,oven,toaster,sink,refrigerator,,book,clock,vase,scissors,teddy bear,hair drier,"
    "toothbrush"
)

_CITYSCAPES: list[tuple[str, int, Color]] = [
    ("road", 7, (128, 64, 128)),
    ("sidewalk", 8, (244, 35, 232)),
    ("building", 11, (70, 70, 70)),
    ("wall", 12, (102, 102, 156)),
    ("fence", 13, (190, 153, 153)),
    ("pole", 17, (153, 153, 153)),
    ("traffic light", 19, (250, 170, 30)),
    ("traffic sign", 20, (220, 220, 0)),
    ("vegetation", 21, (107, 142, 35)),
    ("terrain", 22, (152, 251, 152)),
    ("sky", 23, (70, 130, 180)),
    ("person", 24, (220, 20, 60)),
    ("rider", 25, (255, 0, 0)),
    ("car", 26, (0, 0, 142)),
    ("truck", 27, (0, 0, 70)),
    ("bus", 28, (0, 60, 100)),
    ("train", 31, (0, 80, 100)),
    ("motorcycle", 32, (0, 0, 230)),
    ("bicycle", 33, (119, 11, 32)),
]
_CITYSCAPES_IGNORED: list[tuple[str, int, Color | None]] = [
    ("unlabeled", 0, BLACK),
    ("ego vehicle", 1, BLACK),
    ("rectification border", 2, BLACK),
    ("out of roi", 3, BLACK),
    ("static", 4, BLACK),
    ("dynamic", 5, (111, 74, 0)),
    ("ground", 6, (81, 0, 81)),
    ("parking", 9, (250, 170, 160)),
    ("rail track", 10, (230, 150, 140)),
    ("guard rail", 14, (180, 165, 180)),
    ("bridge", 15, (150, 100, 100)),
    ("tunnel", 16, (150, 120, 90)),
    ("polegroup", 18, None),  # Painted in pole's color, so color masks cannot tell them apart.
    ("caravan", 29, (0, 0, 90)),
    ("trailer", 30, (0, 0, 110)),
    ("license plate", -1, None),  # Painted in car's color.
]


def _voc() -> list[Row]:
    rows = [Row(name, color=voc_color(index)) for index, name in enumerate(_VOC.split(","))]
    return [*rows, Row("void", IGNORE, VOID_COLOR)]


def _cityscapes() -> list[Row]:
    rows = [Row(name, None, color, label_id) for name, label_id, color in _CITYSCAPES]
    return rows + [Row(name, IGNORE, color, n) for name, n, color in _CITYSCAPES_IGNORED]


def _coco() -> list[Row]:
    return [Row(name, id=number) for number, name in enumerate(_COCO.split(",")) if name]


def _binary() -> list[Row]:
    # Both 1 and 255 are the foreground, as one set often mixes the two.
    return [
        Row("background", 0, BLACK, 0),
        Row("foreground", 1, (255, 255, 255), 1),
        Row("foreground", 1, None, 255),
    ]


PRESETS: dict[str, Callable[[], list[Row]]] = {
    "voc": _voc,
    "cityscapes": _cityscapes,
    "coco": _coco,
    "binary": _binary,
}
