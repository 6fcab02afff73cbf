"""Names for rows and columns. Two that differ never get the same name."""

from collections import Counter
from collections.abc import Collection, Iterable

from ncdbench.records.variants import variant_name
from ncdbench.reporting.cells import Cell, Column, Variant
from ncdbench.reporting.papers import DATA, rank


def one_line(text: str) -> str:
    """Users' text without the line breaks and control codes that would break a table."""
    return "".join(character if character.isprintable() else " " for character in text)


def variant_labels(cells: Iterable[Cell]) -> dict[Variant, str]:
    """A plan's own name for each variant, else the paper's, else its changes. Defaults have no name."""
    labels: dict[Variant, str] = {}
    changes = {}
    for cell in cells:
        run = cell.runs[0]
        own = next((run.variant for run in cell.runs if run.variant), "")
        name = own or variant_name(run.method, run.overrides)
        labels.setdefault(cell.variant, name if run.overrides else "")
        changes[cell.variant] = ", ".join(f"{key}={value}" for key, value in sorted(run.overrides.items()))
    uses = Counter((variant.method, label) for variant, label in labels.items())
    return {
        variant: label if uses[variant.method, label] == 1 else f"{label}: {changes[variant]}"
        for variant, label in labels.items()
    }


def method_label(method: str, variant: str, *, adapted: bool = False) -> str:
    return one_line(method + ("*" if adapted else "") + (f" ({variant})" if variant else ""))


def column_labels(columns: Collection[Column], setting: str) -> dict[Column, str]:
    """The columns in the papers' order, each with its name and whatever sets it apart from a namesake."""
    labels = {}
    for column in columns:
        namesakes = [other for other in columns if other.data == column.data]
        details = [f"{column.given_classes} classes"] if column.given_classes else []
        for field in "split", "weights":
            digests = {str(getattr(other, field)) for other in namesakes}
            if len(digests) > 1:
                length = 6 if len({digest[:6] for digest in digests}) == len(digests) else None
                details.append(f"{field} {str(getattr(column, field))[:length]}")
        labels[column] = one_line(column.data + (f" ({', '.join(details)})" if details else ""))
    return dict(sorted(labels.items(), key=lambda item: (rank(item[0].data, DATA[setting]), rank(item[1], []))))
