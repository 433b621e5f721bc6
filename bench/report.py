"""The comparison's results as Markdown tables and as a chart."""

import statistics
from collections.abc import Iterator

from cases import CASES
from targets import CPU, LOAD, Results, Target, Verdict, judge, median

TITLES = {
    "ours": "Tailrace",
    "our daemon": "Tailrace",
    "our Python": "Tailrace in Python",
    "ours, typed": "Tailrace with `parse_change`",
    "java": "Java KCL",
    "java daemon": "Java's daemon",
    "java adapter": "Java adapter",
    "kpl": "KPL",
    "duckdb": "DuckDB",
}
COLOURS = {"ours": "#0b7285", "our daemon": "#0b7285", "java": "#e8590c", "java daemon": "#e8590c", "floor": "#868e96"}


def title(side: str) -> str:
    return TITLES.get(side, side)


def amount(value: float) -> str:
    return f"{value:,.0f}" if value >= 100 else f"{value:.3g}"


def cell(values: list[float] | None) -> str:
    if not values:
        return ""
    spread = f" ({amount(min(values))}-{amount(max(values))})" if min(values) != max(values) else ""
    return amount(statistics.median(values)) + spread


def row(*cells: str) -> str:
    return "| " + " | ".join(cells) + " |"


def every_figure(results: Results) -> Iterator[str]:
    yield row("Case", "Program", "Figures")
    yield "|---|---|---|"
    for case, sides in results.items():
        for side, figures in sides.items():
            yield row(case, title(side), "; ".join(f"{cell(values)} {name}" for name, values in figures.items()))


def ratio(factor: float) -> str:
    return f"1/{1 / factor:.3g}" if factor < 0.5 else f"{factor:.2g}x" if factor < 1 else f"{factor:.3g}x"


def wording(verdict: Verdict) -> str:
    target = verdict.target
    other = target.other_case or title(target.other)
    words = other if target.factor == 1 else f"{ratio(target.factor)} {other}"
    words = " + ".join(part for part in (words, f"{target.margin:.0f}" if target.margin else "") if part)
    return words if verdict.met else f"**{words}: missed**"


def summary_row(results: Results, about: Target, verdicts: list[Verdict]) -> str:
    """The peer is the one that a target names, or else the first that ran."""
    sides = results[about.case]
    named = [verdict.target.other for verdict in verdicts if not verdict.target.other_case]
    peers = [side for side in [*named, *sides] if side in sides and side != "floor" and not side.startswith("our")]
    ours, floor = (median(results, about.case, side, about.figure) for side in (about.reader, "floor"))
    theirs = median(results, about.case, peers[0], about.figure) if peers else None
    return row(
        about.case + (", in Python" if about.reader == "our Python" else ""),
        about.figure,
        cell(sides[about.reader][about.figure]),
        f"{title(peers[0])} {amount(theirs)}" if theirs else "",
        ratio(ours / theirs) if ours and theirs else "",
        amount(floor) if floor else "",
        "; ".join(map(wording, verdicts)),
    )


def summary(results: Results) -> Iterator[str]:
    """A row for each case's CPU, and for each other figure that has a target."""
    yield row("Case", "Figure", "Tailrace", "Peer", "Ratio", "Floor", "At most")
    yield "|---|---|--:|--:|--:|--:|---|"
    for case, sides in results.items():
        rows: dict[Target, list[Verdict]] = {
            Target(case, figure): [] for figure in (CPU, LOAD) if figure in sides.get("ours", {})
        }
        for verdict in judge(results):
            if verdict.target.case == case:
                rows.setdefault(Target(case, verdict.target.figure, reader=verdict.target.reader), []).append(verdict)
        yield from (summary_row(results, about, verdicts) for about, verdicts in rows.items())


def chart(results: Results) -> str:
    """Bars of the readers' CPU time. Each case has its own scale."""
    shapes, y = ['<text x="10" y="22" font-weight="bold">CPU time (shorter is better)</text>'], 40
    for case in CASES:
        figure, unit = (CPU, "ns a record") if case.traffic == "backlog" else (LOAD, "% of a core")
        bars = {side: value for side in COLOURS if (value := median(results, case.name, side, figure))}
        if len(bars) < 2:
            continue
        shapes.append(f'<text x="10" y="{y + 12}">{case.name}</text>')
        for side, value in bars.items():
            width = 330 * value / max(bars.values())
            shapes.append(f'<rect x="175" y="{y}" width="{width:.1f}" height="14" fill="{COLOURS[side]}"/>')
            shapes.append(f'<text x="{181 + width:.1f}" y="{y + 12}">{title(side)}: {amount(value)} {unit}</text>')
            y += 17
        y += 12
    head = f'<svg xmlns="http://www.w3.org/2000/svg" width="760" height="{y}" font-family="sans-serif" font-size="13">'
    return "\n".join([head, '<rect width="100%" height="100%" fill="white"/>', *shapes, "</svg>\n"])
