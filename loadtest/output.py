"""Results as Markdown tables and a chart."""

from html import escape

_COLOURS = ("#2f6fc1", "#d98b1a", "#b5412f", "#999")


def table(title, headings, rows):
    lines = [headings, ["---"] * len(headings), *rows]
    print(f"\n### {title}\n\n" + "\n".join(f"| {' | '.join(map(str, line))} |" for line in lines), flush=True)


def chart(file, title, groups):
    """`groups` maps a case to each server's rate. Bars are scaled within their group."""
    parts, top = [f'<text x="8" y="18" font-weight="bold">{escape(title)}</text>'], 34
    for case, rates in groups.items():
        parts.append(f'<text x="8" y="{top + 11}">{escape(case)}</text>')
        for colour, (server, rate) in zip(_COLOURS, rates.items(), strict=True):
            width = 330 * rate / max(rates.values())
            parts.append(f'<rect x="230" y="{top}" width="{width:.0f}" height="13" fill="{colour}"/>')
            parts.append(f'<text x="{236 + width:.0f}" y="{top + 11}">{rate:,.0f} {escape(server)}</text>')
            top += 15
        top += 9
    frame = f'xmlns="http://www.w3.org/2000/svg" width="700" height="{top}" font-family="sans-serif" font-size="12"'
    file.write_text(
        "\n".join([f"<svg {frame}>", '<rect width="100%" height="100%" fill="white"/>', *parts, "</svg>\n"])
    )
