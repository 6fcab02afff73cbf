"""Which rows stand in the comparison of methods, and which in a method's own table of variants."""

from collections import defaultdict

from ncdbench.records.variants import VARIANTS
from ncdbench.reporting.cells import Cell, Variant, overrides_key
from ncdbench.reporting.papers import ABLATION_BASE, METHODS, rank


def lineup(cells: list[Cell]) -> tuple[list[Cell], dict[str, list[Cell]]]:
    """The cells of the comparison of methods, and those of each method's table of variants."""
    variants = defaultdict(set)
    for cell in cells:
        variants[cell.variant.method].add(cell.variant)
    entrants = {variant for own in variants.values() for variant in _entrants(own)}
    ablated = {}
    for method in sorted(variants, key=lambda method: rank(method, METHODS)):
        others = variants[method] - entrants
        # Only data sets on which a variant ran, so that the table has no idle columns.
        if columns := {cell.column for cell in cells if cell.variant in others}:
            bases = variants.get(ABLATION_BASE.get(method, ""), set())
            rows = variants[method] | {base for base in bases if not base.overrides}
            ablated[method] = [cell for cell in cells if cell.variant in rows and cell.column in columns]
    return [cell for cell in cells if cell.variant in entrants], ablated


def _entrants(variants: set[Variant]) -> set[Variant]:
    """What stands for a method among the others: its defaults, and its tuned run if it has just one.

    To choose among several by their scores would be to tune on the test. Ablations are not tuned runs.
    """
    tuned = {variant.overrides for variant in variants} - {"", *named_ablations(min(variants).method)}
    return {variant for variant in variants if not variant.overrides or {variant.overrides} == tuned}


def named_ablations(method: str) -> list[str]:
    return [overrides_key(values) for values in VARIANTS.get(method, {}).values() if values]
