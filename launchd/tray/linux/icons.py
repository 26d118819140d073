"""Draws the tray's icons. Each state has a shape of its own, as well as a colour."""

from functools import cache
from itertools import pairwise, product
from math import cos, hypot, radians, sin

from launchd.tray.desk import State

Point = tuple[float, float]
# A round pen's radius and its path, in a square from -1 to 1 with y going down.
Stroke = tuple[float, list[Point]]

SIZES = (22, 44)


def _arc(x: float, y: float, radius: float, start: int, end: int) -> list[Point]:
    angles = map(radians, range(start, end + 1, 30))
    return [(x + radius * cos(angle), y + radius * sin(angle)) for angle in angles]


_DISC: list[Stroke] = [(0.95, [(0, 0)])]
_TRIANGLE: list[Stroke] = [
    (0.2, [(0, -0.7), (0.78, 0.68), (-0.78, 0.68), (0, -0.7)]),
    (0.35, [(0, -0.2), (0.35, 0.45), (-0.35, 0.45), (0, -0.2)]),
]
_HORSESHOE: list[Stroke] = [(0.13, [(0.28, -0.45), *_arc(0, 0.08, 0.42, 0, 180), (-0.28, -0.45)])]
_DOTS: list[Stroke] = [(0.17, [(x, 0)]) for x in (-0.48, 0, 0.48)]
_QUERY: list[Stroke] = [(0.12, [*_arc(0, -0.28, 0.3, 180, 420), (0, 0.15)]), (0.14, [(0, 0.55)])]
_BARS: list[Stroke] = [(0.14, [(x, -0.36), (x, 0.36)]) for x in (-0.26, 0.26)]
_CROSS: list[Stroke] = [(0.12, [(x, -0.34), (-x, 0.34)]) for x in (-0.34, 0.34)]
_BANG: list[Stroke] = [(0.11, [(0, -0.34), (0, 0.18)]), (0.13, [(0, 0.55)])]

# A white mark on a ground of middling darkness shows on light and dark panels alike.
_LOOKS: dict[State, tuple[tuple[int, int, int], list[Stroke], list[Stroke]]] = {
    "idle": ((46, 125, 107), _DISC, _HORSESHOE),
    "working": ((40, 110, 205), _DISC, _DOTS),
    "waiting": ((196, 110, 0), _DISC, _QUERY),
    "paused": ((120, 92, 180), _DISC, _BARS),
    "stopped": ((115, 115, 115), _DISC, _CROSS),
    "trouble": ((205, 45, 45), _TRIANGLE, _BANG),
}


@cache
def pixels(state: State, size: int) -> bytes:
    """Rows of ARGB, not premultiplied."""
    colour, ground, mark = _LOOKS[state]
    drawn, step = bytearray(), 2 / size
    for row, column in product(range(size), repeat=2):
        point = (column + 0.5) * step - 1, (row + 0.5) * step - 1
        white = _covered(mark, point, step)
        drawn.append(round(255 * _covered(ground, point, step)))
        drawn.extend(round(part + (255 - part) * white) for part in colour)
    return bytes(drawn)


def _covered(strokes: list[Stroke], point: Point, step: float) -> float:
    depth = max(
        radius - _distance(point, *segment)
        for radius, path in strokes
        for segment in pairwise([path[0], *path])
    )
    return min(max(depth / step + 0.5, 0), 1)


def _distance(point: Point, start: Point, end: Point) -> float:
    x, y, dx, dy = point[0] - start[0], point[1] - start[1], end[0] - start[0], end[1] - start[1]
    along = min(max((x * dx + y * dy) / (dx * dx + dy * dy or 1), 0), 1)
    return hypot(x - along * dx, y - along * dy)
