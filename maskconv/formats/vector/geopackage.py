"""The layers of shapes in a GeoPackage."""

from maskconv.formats.vector.gis_files import read_geopackage
from maskconv.formats.vector.listing import Files, by_its_name, vector_format

_FILES = Files((".gpkg",), by_its_name, read_geopackage, "a GeoPackage of shapes")
FORMAT = vector_format("GeoPackage", _FILES)
