"""Tables for a paper: booktabs floats, ready for `\\input`."""

from ncdbench.reporting.table import Entry, Table

DATA_SETS_A_FLOAT = 3  # more would shrink the figures below reading size
ESCAPES = str.maketrans(
    {character: f"\\{character}" for character in "&%$#_{}"}
    | {
        "\\": r"\textbackslash{}",
        "~": r"\textasciitilde{}",
        "^": r"\textasciicircum{}",
        "<": r"\textless{}",
        ">": r"\textgreater{}",
        "|": r"\textbar{}",
        "±": r"$\pm$",
        "−": "$-$",
        "†": r"$^\dagger$",
        "‡": r"$^\ddagger$",
        "“": "``",
        "”": "''",
    }
)


def latex(tables: list[Table]) -> str:
    floats = [
        _float(table, table.data[start : start + DATA_SETS_A_FLOAT])
        for table in tables
        for start in range(0, len(table.data), DATA_SETS_A_FLOAT)
    ]
    return "\n\n".join([r"% Needs \usepackage{booktabs,graphicx}", *floats]) + "\n"


def _float(table: Table, data: list[str]) -> str:
    span = len(table.headings)
    columns = [(name, heading) for name in data for heading in table.headings]
    lines = [
        r"\begin{table}[htbp]",
        r"\centering\small\setlength{\tabcolsep}{3pt}",
        rf"\caption{{{_escape(table.title)} ({_escape(table.recipe)}).}}\smallskip",
        r"\resizebox{\ifdim\width>\linewidth\linewidth\else\width\fi}{!}{%",
        rf"\begin{{tabular}}{{l{'c' * len(columns)}}}",
        r"\toprule",
        _line("", [rf"\multicolumn{{{span}}}{{c}}{{{_escape(name)}}}" for name in data]),
        " ".join(rf"\cmidrule(lr){{{2 + i * span}-{1 + (i + 1) * span}}}" for i in range(len(data))),
        _line("Method", [heading for _, heading in columns]),
    ]
    for section in table.sections:
        if rows := [row for row in section if any(column in row.entries for column in columns)]:
            lines.append(r"\midrule")
            lines += [_line(row.label, [_figure(row.entries.get(at)) for at in columns]) for row in rows]
    notes = " ".join(map(_escape, table.notes))
    lines += [
        r"\bottomrule",
        r"\end{tabular}}",
        rf"\par\smallskip\parbox{{\linewidth}}{{\footnotesize {notes}}}",
    ]
    return "\n".join([*lines, r"\end{table}"])


def _line(label: str, cells: list[str]) -> str:
    # The \\ that ends the line above would take a leading [ or * as its own argument.
    guard = "{}" if label.startswith(("[", "*")) else ""
    return " & ".join([guard + _escape(label), *cells]) + r" \\"


def _figure(entry: Entry | None) -> str:
    if entry is None:
        return "--"
    value = entry.value.replace("-", "$-$")
    spread = rf"{{\tiny$\pm${entry.spread}}}" if entry.spread else ""
    return (rf"\textbf{{{value}}}" if entry.best else value) + spread + _escape(entry.mark)


def _escape(text: str) -> str:
    return text.translate(ESCAPES)
