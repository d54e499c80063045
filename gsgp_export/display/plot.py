"""Drawing a fit with matplotlib."""

from typing import Any

import numpy as np
from matplotlib import colormaps
from matplotlib.axes import Axes
from matplotlib.colors import LinearSegmentedColormap, Normalize
from matplotlib.dates import AutoDateLocator, ConciseDateFormatter

from gsgp_export.display.notations import printable
from gsgp_export.display.slices import Picture, Slice, drawable_inputs, fit_picture
from gsgp_export.errors import GSGPError
from gsgp_export.expr.graph import Graph
from gsgp_export.runtime.predictor import Predictor
from gsgp_export.schema.dates import moment_of
from gsgp_export.schema.encode import encode
from gsgp_export.schema.schema import Column
from gsgp_export.support.arrays import Floats

BLUE, ORANGE, GREY = "#2563a8", "#d9731a", "#7a8491"
_RISING = LinearSegmentedColormap.from_list("rising", [BLUE, "#3a9d7c", ORANGE])
# Longer names of levels are cut, and more characters in all are tilted.
_LABEL_LENGTH, _CROWDED = 16, 28


def plot_fit(
    predictor: Predictor, graph: Graph, X: Any, y: Any, axes: Axes | None, level: float | None
) -> Axes:
    """Draw users' rows and the formula, on these axes or on a new figure of pyplot's."""
    if not (inputs := drawable_inputs(graph)):
        raise GSGPError(
            "A plot needs a formula of one or two inputs. For any other, the report shows each "
            "input's effect and the strongest pair: gsgp-export report MODEL --data FILE."
        )
    matrix = encode(predictor.schema, X)
    try:
        heights = np.asarray(y, float).reshape(len(matrix))
    except (TypeError, ValueError) as error:
        raise GSGPError(f"y must hold one number for each of the {len(matrix)} rows.") from error
    if not (picture := fit_picture(predictor, inputs, matrix, heights, level)):
        raise GSGPError("Every row has a gap, so there is nothing to plot.")
    if axes is None:
        from matplotlib import pyplot

        axes = pyplot.figure(layout="constrained").add_subplot()
    draw_picture(axes, picture)
    return axes


def draw_picture(axes: Axes, picture: Picture) -> None:
    """The points, and each curve with its interval, coloured by the second input."""
    x, heights = _placed(picture, picture.points[0]), picture.heights
    for part in picture.slices:
        _draw_slice(axes, picture, part)
    if len(heights):
        colours = _colours(picture, picture.points[1]) if picture.across else BLUE
        size, opacity = (22, 0.9) if len(x) < 100 else (7, 0.45)
        axes.scatter(x, heights, size, colours, alpha=opacity, linewidths=0, zorder=3)
    if picture.is_logarithmic:
        axes.set_xscale("log")
        axes.xaxis.set_major_formatter("{x:g}")
    label_axis(axes, picture.along, picture.grid)
    axes.set_xlabel(printable(picture.along.name), parse_math=False)
    axes.set_ylabel(printable(picture.target), parse_math=False)
    title = f"{picture.level:.0%} intervals" if picture.level and picture.across else None
    for text in axes.legend(title=title).get_texts():
        text.set_parse_math(False)


def label_axis(axes: Axes, column: Column, values: Floats) -> None:
    """Name a category's levels, or write dates, along the horizontal axis."""
    if column.kind == "category":
        labels = [_value_text(column, value) for value in values.tolist()]
        tilt = {"rotation": 45, "ha": "right"} if sum(map(len, labels)) > _CROWDED else {}
        axes.set_xticks(range(len(values)), labels, parse_math=False, **tilt)  # type: ignore[arg-type]
        axes.set_xlim(-0.5, len(values) - 0.5)
    if column.kind == "date":
        # Matplotlib counts days from 1970-01-01 too.
        locator = AutoDateLocator(minticks=2, maxticks=5)
        axes.xaxis.set(major_locator=locator, major_formatter=ConciseDateFormatter(locator))


def _placed(picture: Picture, values: Floats) -> Any:
    """A category's levels stand side by side, whichever of them are shown."""
    return np.searchsorted(picture.grid, values) if picture.along.kind == "category" else values


def _draw_slice(axes: Axes, picture: Picture, part: Slice) -> None:
    colour, label, grid = ORANGE, "Formula", _placed(picture, picture.grid)
    band = f"{picture.level:.0%} interval" if picture.level else None
    if picture.across and part.held_at is not None:
        colour, band = _colours(picture, np.array([part.held_at]))[0], None
        label = f"{printable(picture.across.name)} = {_value_text(picture.across, part.held_at)}"
    is_curve = picture.along.kind != "category" and len(grid) > 1
    # A legend leaves out a label that starts with an underscore.
    style, label = "-" if is_curve else "_", " " * label.startswith("_") + label
    axes.plot(grid, part.predicted, style, color=colour, label=label, markersize=24)
    if part.edges:
        shade: Any = axes.fill_between if is_curve else axes.vlines
        shade(
            grid, *part.edges, color=colour, alpha=0.17, linewidth=0 if is_curve else 12, label=band
        )


def _colours(picture: Picture, values: Floats) -> Any:
    held = np.array([part.held_at for part in picture.slices], float)
    if picture.across and picture.across.kind == "category":
        # A level without a curve of its own takes the palette's grey.
        places = np.where(np.isin(values, held), np.searchsorted(held, values), -1)
        return colormaps["tab10"](np.array([0, 1, 2, 3, 4, 5, 6, 8, 7])[places])
    return _RISING(Normalize(held.min(), held.max())(values))


def _value_text(column: Column, value: float) -> str:
    if column.kind == "category":
        return printable(column.categories[int(value)])[:_LABEL_LENGTH]
    if column.kind == "date":
        return moment_of(value).date().isoformat()
    return f"{value:.4g}"
