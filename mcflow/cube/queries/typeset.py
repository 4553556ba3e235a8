"""A wide table in LaTeX and in Markdown. A label is text, whatever it holds."""

import re
import unicodedata
from collections.abc import Iterator, Sequence
from itertools import groupby

from mcflow.cube.queries.wide import Wide

_LATEX = {mark: f"\\{mark}" for mark in "#$%&_{}"} | {mark: f"{{{mark}}}" for mark in "[]*"}
_LATEX |= {
    "\\": r"\textbackslash{}",
    "~": r"\textasciitilde{}",
    "^": r"\textasciicircum{}",
    "`": r"\textasciigrave{}",
    "<": r"\textless{}",
    ">": r"\textgreater{}",
    "|": r"\textbar{}",
    '"': r"\texttt{\char34}",
    "\N{MINUS SIGN}": "$-$",
    "\N{GREEK SMALL LETTER FINAL SIGMA}": r"$\varsigma$",
    "≤": r"$\leq$",
    "≥": r"$\geq$",
    "≠": r"$\neq$",
    "≈": r"$\approx$",
    "∞": r"$\infty$",
}
_LATEX |= {chr(ord("₀") + digit): f"$_{digit}$" for digit in range(10)}
_LATEX |= {
    unicodedata.lookup(f"GREEK {case} LETTER {name.replace('mbd', 'md').upper()}"): f"$\\{name}$"
    for case, names in {
        "SMALL": "alpha beta gamma delta epsilon zeta eta theta iota kappa lambda mu nu xi pi rho"
        " sigma tau upsilon phi chi psi omega",
        "CAPITAL": "Gamma Delta Theta Lambda Xi Pi Sigma Phi Psi Omega",
    }.items()
    for name in names.split()
}


def latex(table: Wide, caption: str | None = None) -> str:
    """A `tabular` that needs no package; with a caption, within a `table`."""
    has_blocks = len(table.row_axes) > 1 and not table.row_axes[0]  # a variable heads each
    stubs = len(table.row_axes) - has_blocks
    width = stubs + len(table.columns)
    lines = [rf"\begin{{tabular}}{{{'l' * stubs}{'r' * len(table.columns)}}}", r"\hline"]
    for depth in range(1, len(table.columns[0])):
        spans = [(key[-1], len([*run])) for key, run in groupby(c[:depth] for c in table.columns)]
        cells = [rf"\multicolumn{{{size}}}{{c}}{{{_for_latex(name)}}}" for name, size in spans]
        lines.append(_latex_row([""] * stubs + cells))
    heads = [*table.row_axes[has_blocks:], *(column[-1] for column in table.columns)]
    lines += [_latex_row(list(map(_for_latex, heads))), r"\hline"]
    for place, (labels, cells) in enumerate(zip(_new_labels(table.rows), table.cells, strict=True)):
        lines += [r"\hline"] * bool(place and len(labels) > 1 and labels[0])
        if has_blocks and (block := labels.pop(0)):
            lines.append(_latex_row([_across(width, rf"\itshape {_for_latex(block)}")]))
        numbers = ["--" if cell == "-" else re.sub("^-", "$-$", cell) for cell in cells]
        lines.append(_latex_row([*map(_for_latex, labels), *numbers]))
    note = _across(width, rf"\footnotesize {_for_latex(table.note)}")
    lines += [r"\hline", *[_latex_row([note])] * bool(table.note), r"\end{tabular}"]
    if caption is not None:
        top = [r"\begin{table}", r"\centering", rf"\caption{{{_for_latex(caption)}}}"]
        lines = [*top, *lines, r"\end{table}"]
    return "\n".join([*lines, ""])


def markdown(table: Wide) -> str:
    heads = [*table.row_axes, *(", ".join(column) for column in table.columns)]
    rows = [list(map(_for_markdown, heads))]
    for labels, cells in zip(_new_labels(table.rows), table.cells, strict=True):
        rows.append([*map(_for_markdown, labels), *cells])
    widths = [max(4, *map(len, column)) for column in zip(*rows, strict=True)]
    sides = ["<"] * len(table.row_axes) + [">"] * len(table.columns)
    rows.insert(1, [f"{':':-{side}{size}}" for side, size in zip(sides, widths, strict=True)])
    lines = ["| " + " | ".join(map("{:{}{}}".format, row, sides, widths)) + " |" for row in rows]
    return "\n".join([*lines, *["", _for_markdown(table.note)] * bool(table.note), ""])


def _new_labels(rows: Sequence[tuple[str, ...]]) -> Iterator[list[str]]:
    """A label is given once, where its block starts."""
    for above, row in zip([(), *rows], rows, strict=False):
        yield ["" if above[: k + 1] == row[: k + 1] else label for k, label in enumerate(row)]


def _across(width: int, text: str) -> str:
    return rf"\multicolumn{{{width}}}{{l}}{{{text}}}"


def _latex_row(cells: Sequence[str]) -> str:
    return " & ".join(cells) + r" \\"


def _on_one_line(text: str) -> str:
    return "".join(mark if mark.isprintable() else " " for mark in text)


def _for_latex(text: str) -> str:
    marks = unicodedata.normalize("NFC", _on_one_line(text))
    escaped = "".join(_LATEX.get(mark, mark) for mark in marks)
    return re.sub(r"([-',])(?=\1)", r"\1{}", escaped)  # two of these would be set as one sign


def _for_markdown(text: str) -> str:
    """Every dialect takes a character's code; they differ on what a backslash may escape."""
    marks = r"[\\`*\[\]<>|&~$^@{}]|(?<![^\W_])_|_(?![^\W_])|^[#+-](?!\d)|:(?=//)|(?<=www)\."
    return re.sub(marks, lambda mark: f"&#{ord(mark[0])};", _on_one_line(text))
