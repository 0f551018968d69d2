"""Render curves in the unit square as SVG."""

from collections.abc import Sequence
from html import escape

# The Okabe-Ito palette, which is distinguishable with any colour vision deficiency.
_COLOURS = ("#0072b2", "#d55e00", "#009e73", "#cc79a7", "#e69f00", "#56b4e9", "#000000")
_DASHES = ("none", "9 4", "2 3")
_BASELINE_STYLE = 'stroke="#888" stroke-dasharray="4 4"'
_PLOT_SIZE = 300  # SVG user units
_TICK_INTERVAL_COUNT = 5


def render_chart(
    x_label: str, y_label: str, curves: Sequence[Sequence[float]], baseline: Sequence[float]
) -> str:
    """Return an SVG chart of `curves` and a dashed `baseline` for the chance level.

    Each is a sequence of y values in [0, 1], at evenly spaced x values from 0 to 1. The labels are
    not escaped.
    """
    parts = []
    for tick in range(_TICK_INTERVAL_COUNT + 1):
        offset = tick * _PLOT_SIZE / _TICK_INTERVAL_COUNT
        label = f"{tick / _TICK_INTERVAL_COUNT:.1f}"
        parts += [
            f'<path d="M{offset} 0V{_PLOT_SIZE}M0 {offset}H{_PLOT_SIZE}" stroke="#e4e4e4"/>',
            f'<text x="{offset}" y="{_PLOT_SIZE + 16}">{label}</text>',
            f'<text x="-16" y="{_PLOT_SIZE - offset + 4}">{label}</text>',
        ]
    parts += [_render_polyline(baseline, _BASELINE_STYLE)]
    parts += [
        _render_polyline(curve, _format_curve_style(curve_index))
        for curve_index, curve in enumerate(curves)
    ]
    return (
        f'<svg class="chart" viewBox="-52 -10 {_PLOT_SIZE + 68} {_PLOT_SIZE + 52}" role="img" '
        f'aria-label="{y_label} against {x_label}" text-anchor="middle" font-size="12">'
        f"{''.join(parts)}"
        f'<text x="{_PLOT_SIZE / 2}" y="{_PLOT_SIZE + 36}">{x_label}</text>'
        f'<text transform="translate(-38 {_PLOT_SIZE / 2}) rotate(-90)">{y_label}</text></svg>'
    )


def render_legend(names: Sequence[str]) -> str:
    """Return an HTML legend for the curves called `names`, followed by the chance baseline."""
    styles = [*map(_format_curve_style, range(len(names))), _BASELINE_STYLE]
    items = (
        f'<li><svg width="30" height="10"><path d="M0 5H30" {style}/></svg> {escape(name)}</li>'
        for name, style in zip([*names, "chance"], styles, strict=True)
    )
    return f'<ul class="legend">{"".join(items)}</ul>'


def _format_curve_style(curve_index: int) -> str:
    """Return SVG stroke attributes. The dash pattern changes when the colours repeat."""
    cycle, colour_index = divmod(curve_index, len(_COLOURS))
    dash = _DASHES[cycle % len(_DASHES)]
    return f'stroke="{_COLOURS[colour_index]}" stroke-width="2" stroke-dasharray="{dash}"'


def _render_polyline(y_values: Sequence[float], style: str) -> str:
    """Return an SVG `<polyline>` of `y_values` in [0, 1], evenly spaced across the plot."""
    step = _PLOT_SIZE / (len(y_values) - 1)
    points = " ".join(
        f"{index * step:.1f},{(1 - y) * _PLOT_SIZE:.1f}" for index, y in enumerate(y_values)
    )
    return f'<polyline points="{points}" fill="none" {style}/>'
