"""The class tables of well-known datasets."""

from __future__ import annotations

from collections.abc import Callable

from maskconv.model import IGNORE, Color
from maskconv.palette.derived import BLACK, VOID_COLOR, WHITE, voc_color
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

FIRST_CITYSCAPES_THING = 24  # From this id on, it tells objects apart, or marks them as a group.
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


# The scene parsing benchmark's classes, whose ids count from 1.
_ADE20K = (
    "wall,building,sky,floor,tree,ceiling,road,bed,windowpane,grass,cabinet,sidewalk,person,earth,"
    "door,table,mountain,plant,curtain,chair,car,water,painting,sofa,shelf,house,sea,mirror,rug,"
    "field,armchair,seat,fence,desk,rock,wardrobe,lamp,bathtub,railing,cushion,base,box,column,"
    "signboard,chest of drawers,counter,sand,sink,skyscraper,fireplace,refrigerator,grandstand,"
    "path,stairs,runway,case,pool table,pillow,screen door,stairway,river,bridge,bookcase,blind,"
    "coffee table,toilet,flower,book,hill,bench,countertop,stove,palm,kitchen island,computer,"
    "swivel chair,boat,bar,arcade machine,hovel,bus,towel,light,truck,tower,chandelier,awning,"
    "streetlight,booth,television receiver,airplane,dirt track,apparel,pole,land,bannister,"
    "escalator,ottoman,bottle,buffet,poster,stage,van,ship,fountain,conveyer belt,canopy,washer,"
    "plaything,swimming pool,stool,barrel,basket,waterfall,tent,bag,minibike,cradle,oven,ball,"
    "food,step,tank,trade name,microwave,pot,animal,bicycle,lake,dishwasher,screen,blanket,"
    "sculpture,hood,sconce,vase,traffic light,tray,ashcan,fan,pier,crt screen,plate,monitor,"
    "bulletin board,shower,radiator,glass,clock,flag"
)

_CAMVID: dict[str, Color] = {
    "Animal": (64, 128, 64),
    "Archway": (192, 0, 128),
    "Bicyclist": (0, 128, 192),
    "Bridge": (0, 128, 64),
    "Building": (128, 0, 0),
    "Car": (64, 0, 128),
    "CartLuggagePram": (64, 0, 192),
    "Child": (192, 128, 64),
    "Column_Pole": (192, 192, 128),
    "Fence": (64, 64, 128),
    "LaneMkgsDriv": (128, 0, 192),
    "LaneMkgsNonDriv": (192, 0, 64),
    "Misc_Text": (128, 128, 64),
    "MotorcycleScooter": (192, 0, 192),
    "OtherMoving": (128, 64, 64),
    "ParkingBlock": (64, 192, 128),
    "Pedestrian": (64, 64, 0),
    "Road": (128, 64, 128),
    "RoadShoulder": (128, 128, 192),
    "Sidewalk": (0, 0, 192),
    "SignSymbol": (192, 128, 128),
    "Sky": (128, 128, 128),
    "SUVPickupTruck": (64, 128, 192),
    "TrafficCone": (0, 0, 64),
    "TrafficLight": (0, 64, 64),
    "Train": (192, 64, 128),
    "Tree": (128, 128, 0),
    "Truck_Bus": (192, 128, 192),
    "Tunnel": (64, 0, 64),
    "VegetationMisc": (192, 192, 0),
    "Void": (0, 0, 0),
    "Wall": (64, 192, 0),
}


def _voc() -> list[Row]:
    rows = [Row(name, color=voc_color(index)) for index, name in enumerate(_VOC.split(","))]
    return [*rows, Row("void", IGNORE, VOID_COLOR)]


def _cityscapes() -> list[Row]:
    rows = [
        Row(name, None, color, label_id, is_stuff=label_id < FIRST_CITYSCAPES_THING)
        for name, label_id, color in _CITYSCAPES
    ]
    return rows + [Row(name, IGNORE, color, n) for name, n, color in _CITYSCAPES_IGNORED]


def _coco() -> list[Row]:
    return [Row(name, id=number) for number, name in enumerate(_COCO.split(",")) if name]


def _ade20k() -> list[Row]:
    rows = [Row(name, id=number) for number, name in enumerate(_ADE20K.split(","), 1)]
    return [*rows, Row("unlabeled", IGNORE, id=0)]


def _camvid() -> list[Row]:
    return [Row(name, IGNORE if name == "Void" else None, color) for name, color in _CAMVID.items()]


def _binary() -> list[Row]:
    # Both 1 and 255 are the foreground, as one set often mixes the two.
    return [
        Row("background", 0, BLACK, 0),
        Row("foreground", 1, WHITE, 1),
        Row("foreground", 1, None, 255),
    ]


PRESETS: dict[str, Callable[[], list[Row]]] = {
    "voc": _voc,
    "cityscapes": _cityscapes,
    "coco": _coco,
    "ade20k": _ade20k,
    "camvid": _camvid,
    "binary": _binary,
}
