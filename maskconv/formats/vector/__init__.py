"""Shapes on a map or a slide: GeoJSON, shapefiles and GeoPackages."""
