"""Derive the outlines of the page's map: python -m scripts.map_outlines NATURAL_EARTH_DIRECTORY

It needs `pip install pyshp shapely`, and Natural Earth's shapefiles at 1:10 million. The output is
gzipped JSON, which `web/page/scripts/base-map.js` reads.
"""

import argparse
import gzip
import json
from collections import defaultdict
from collections.abc import Iterable
from pathlib import Path
from typing import Any

import numpy as np
import shapefile
import shapely

OUTPUT_PATH = Path(__file__).parents[1] / "src/semblant/web/page/map/outlines.json.gz"
UNITS_PER_DEGREE = 100  # the stored precision: about 1 km
COAST_TOLERANCE_DEGREES = 0.015
POLAR_COAST_TOLERANCE_DEGREES = 0.07
POLAR_LATITUDE = 64  # few pictures are taken beyond it, where a third of all vertices are
BORDER_TOLERANCE_DEGREES = 0.02
REGION_TOLERANCE_DEGREES = 0.06
MIN_ISLAND_SQUARE_DEGREES = 0.002
MIN_LAKE_SQUARE_DEGREES = 0.04
MIN_REGION_SQUARE_DEGREES = 0.3
MAX_PROVINCE_SQUARE_DEGREES = 3  # smaller divisions are merged into their named region


def read_shapes(path: Path) -> list[Any]:
    """Return the valid Shapely geometries of the shapefile at `path`."""
    shapes = shapefile.Reader(path).iterShapes()
    return [shapely.make_valid(shapely.geometry.shape(each)) for each in shapes if each.points]


def read_regions(path: Path) -> list[Any]:
    """Return the first-level divisions at `path`, with provinces such as Italy's merged."""
    shapes_by_region = defaultdict(list)
    for record, shape in zip(shapefile.Reader(path).iterRecords(), read_shapes(path), strict=True):
        is_province = record.region and shape.area < MAX_PROVINCE_SQUARE_DEGREES
        shapes_by_region[record.adm0_a3, record.region if is_province else record.adm1_code].append(
            shape
        )
    return [shapely.union_all(shapes) for shapes in shapes_by_region.values()]


def simplify_coast(polygon: Any) -> Any:
    """Return the simplified exterior ring of `polygon`."""
    is_polar = abs(polygon.centroid.y) > POLAR_LATITUDE
    tolerance = POLAR_COAST_TOLERANCE_DEGREES if is_polar else COAST_TOLERANCE_DEGREES
    return polygon.exterior.simplify(tolerance)


def list_large_polygons(shapes: Any, min_square_degrees: float) -> list[Any]:
    """Return the parts of `shapes` whose area is at least `min_square_degrees`."""
    return [part for part in shapely.get_parts(shapes) if part.area >= min_square_degrees]


def find_region_borders(regions: list[Any], countries: list[Any]) -> Any:
    """Return the lines that two large `regions` share, without the borders of `countries`."""
    polygons = np.array(list_large_polygons(regions, MIN_REGION_SQUARE_DEGREES))
    inner_points = shapely.point_on_surface(polygons)
    country_indexes = shapely.STRtree(countries).nearest(inner_points)
    first, second = shapely.STRtree(polygons).query(polygons)
    is_pair = (first < second) & (country_indexes[first] == country_indexes[second])
    boundaries = shapely.boundary(polygons)
    shared_parts = shapely.intersection(boundaries[first[is_pair]], boundaries[second[is_pair]])
    return shapely.get_parts(shapely.line_merge(shared_parts))


def encode_lines(lines: Iterable[Any]) -> list[list[int]]:
    """Return each line as latitude, longitude, latitude, ..., each relative to the last vertex."""
    encoded_lines = []
    for line in lines:
        vertices = np.rint(shapely.get_coordinates(line)[:, ::-1] * UNITS_PER_DEGREE).astype(int)
        encoded_lines.append(np.diff(vertices, axis=0, prepend=0).ravel().tolist())
    return encoded_lines


def list_country_labels(path: Path) -> list[tuple[str, float, float, float]]:
    """Return the name, latitude, longitude and minimum zoom level of each country's label."""
    return [
        (record.NAME, round(record.LABEL_Y, 1), round(record.LABEL_X, 1), record.MIN_LABEL)
        for record in shapefile.Reader(path).iterRecords()
    ]


def main() -> None:
    parser = argparse.ArgumentParser(prog="python -m scripts.map_outlines")
    parser.add_argument("directory", type=Path, help="holds `cultural` and `physical`")
    directory = parser.parse_args().directory
    country_path = directory / "cultural/ne_10m_admin_0_countries.shp"
    countries = read_shapes(country_path)
    regions = read_regions(directory / "cultural/ne_10m_admin_1_states_provinces_lakes.shp")
    borders = read_shapes(directory / "cultural/ne_10m_admin_0_boundary_lines_land.shp")
    land = list_large_polygons(shapely.union_all(countries), MIN_ISLAND_SQUARE_DEGREES)
    inland_seas = [shapely.Polygon(ring) for polygon in land for ring in polygon.interiors]
    lakes = inland_seas + read_shapes(directory / "physical/ne_10m_lakes.shp")
    border_lines = shapely.get_parts(shapely.line_merge(shapely.union_all(borders)))
    region_lines = find_region_borders(regions, countries)
    outlines = {
        "unitsPerDegree": UNITS_PER_DEGREE,
        "land": encode_lines(map(simplify_coast, land)),
        "lakes": encode_lines(
            map(simplify_coast, list_large_polygons(lakes, MIN_LAKE_SQUARE_DEGREES))
        ),
        "countryBorders": encode_lines(shapely.simplify(border_lines, BORDER_TOLERANCE_DEGREES)),
        "regionBorders": encode_lines(shapely.simplify(region_lines, REGION_TOLERANCE_DEGREES)),
        "countryLabels": list_country_labels(country_path),
    }
    text = json.dumps(outlines, separators=(",", ":"))
    OUTPUT_PATH.write_bytes(gzip.compress(text.encode(), mtime=0))


if __name__ == "__main__":
    main()
