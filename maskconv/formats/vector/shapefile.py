"""ESRI's shapefiles."""

from maskconv.formats.vector.gis_files import read_shapefile
from maskconv.formats.vector.listing import Files, by_its_name, vector_format

FORMAT = vector_format("shapefile", Files((".shp",), by_its_name, read_shapefile, "a shapefile"))
