"""Ratios as bars on a logarithmic axis, in SVG."""

import math
from html import escape

from markdown_table import figure

ROW, LEFT, PER_DOUBLING, MARGIN = 20, 230, 60, 40


def bars(ratios: dict[str, float], title: str) -> str:
    """Bars start at 1, so those that Croton loses point left."""
    most = max(1, math.ceil(math.log2(max(ratios.values()))))
    width, height = LEFT + most * PER_DOUBLING + 2 * MARGIN, len(ratios) * ROW + 2 * MARGIN
    parts = [
        f'<svg xmlns="http://www.w3.org/2000/svg" width="{width}" height="{height}" '
        'font-family="sans-serif" font-size="12">',
        '<rect width="100%" height="100%" fill="white"/>',
        f'<text x="10" y="22" font-weight="bold">{escape(title)}</text>',
    ]
    for power in range(-1, most + 1):
        x = LEFT + power * PER_DOUBLING
        parts.append(f'<path d="M{x} {MARGIN}V{height - MARGIN}" stroke="#ccc"/>')
        parts.append(f'<text x="{x}" y="{height - 22}" text-anchor="middle">{2**power:g}</text>')
    for row, (name, ratio) in enumerate(ratios.items()):
        y, reach = MARGIN + row * ROW, math.log2(ratio) * PER_DOUBLING
        label = f"{ratio:.2f}" if ratio < 2 else figure(ratio, 2)
        parts.append(
            f'<text x="10" y="{y + 14}">{escape(name)}</text>'
            f'<rect x="{LEFT + min(reach, 0):.1f}" y="{y + 3}" width="{abs(reach):.1f}" '
            f'height="14" fill="{"#2a7" if ratio >= 1 else "#c43"}"/>'
            f'<text x="{LEFT + max(reach, 0) + 4:.1f}" y="{y + 14}">{label}</text>'
        )
    return "\n".join([*parts, "</svg>\n"])
