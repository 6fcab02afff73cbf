"""From cells to tables: a comparison of methods for each protocol and recipe, then their variants."""

from collections import defaultdict
from collections.abc import Iterator

from ncdbench.records.variants import VARIANTS
from ncdbench.reporting.cells import Cell, Conditions, Score, Variant, overrides_key
from ncdbench.reporting.labels import column_labels, method_label, one_line, variant_labels
from ncdbench.reporting.leads import mark_best
from ncdbench.reporting.notes import measured_notes
from ncdbench.reporting.papers import ABLATION_BASE, HEADINGS, METHODS, TITLES, rank
from ncdbench.reporting.published import add_published, published_table
from ncdbench.reporting.table import SEEDS, SEES_NAMES, TIME, Entry, Row, Table, duration


def tabulate(cells: list[Cell], *, published: bool) -> list[Table]:
    comparisons: list[Table] = []
    ablations: list[Table] = []
    for protocol in HEADINGS:
        for conditions, alike in _by_conditions(cells, protocol):
            entrants, ablated = _lineup(alike)
            shown: set[Cell] = set()
            for method, chosen in ablated.items():
                ablations.append(_table(protocol, conditions, chosen, method, published))
                shown.update(chosen)
            # A lone method that its ablation table shows in full needs no one-row comparison as well.
            lone = len({cell.variant for cell in entrants}) == 1 and shown >= set(entrants) and not published
            if entrants and not lone and protocol != "adapter":
                comparisons.append(_table(protocol, conditions, entrants, None, published))
    tables = comparisons + ablations
    if published:
        protocols = {table.protocol for table in tables} or set(HEADINGS)
        matched = {table.protocol for table in tables if table.rows[-1].source != "measured"}
        tables += [published_table(p) for p in HEADINGS if p in protocols - matched - {"adapter"}]
    return tables


def _by_conditions(cells: list[Cell], protocol: str) -> Iterator[tuple[Conditions, list[Cell]]]:
    groups = defaultdict(list)
    for cell in cells:
        # The adapter's own scores matter only to the study of its depth.
        if protocol == "adapter" and set(cell.runs[0].overrides) - {"adapter_layers"}:
            continue
        if any(key in run.metrics for run in cell.runs for key in HEADINGS[protocol]):
            groups[cell.conditions].append(cell)
    for conditions in sorted(groups, key=lambda conditions: rank(str(conditions), [])):
        yield conditions, groups[conditions]


def _lineup(cells: list[Cell]) -> tuple[list[Cell], dict[str, list[Cell]]]:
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
    tuned = {variant.overrides for variant in variants} - {"", *_named_ablations(min(variants).method)}
    return {variant for variant in variants if not variant.overrides or {variant.overrides} == tuned}


def _named_ablations(method: str) -> list[str]:
    return [overrides_key(values) for values in VARIANTS.get(method, {}).values() if values]


def _table(protocol: str, conditions: Conditions, cells: list[Cell], ablated: str | None, published: bool) -> Table:
    columns = column_labels({cell.column for cell in cells}, conditions.setting)
    names = variant_labels(cells)
    rows: dict[Variant, Row] = {}
    for cell in sorted(cells, key=lambda cell: list(columns).index(cell.column)):
        method, name = cell.variant.method, names[cell.variant]
        is_full = method == ablated and not cell.variant.overrides
        shown_name = "; ".join(filter(None, ["default" if is_full else "", name]))
        label = method_label(method, shown_name, adapted=cell.runs[0].adapted)
        _fill(
            rows.setdefault(cell.variant, Row(label, cell.variant, name)),
            cell,
            columns[cell.column],
            protocol,
        )

    ordered = sorted(rows.values(), key=lambda row: _place(row, ablated))
    scored = {heading for row in ordered for _, heading in row.entries}
    headings = [heading for heading in HEADINGS[protocol].values() if heading in scored]
    for data in columns.values():
        for heading in headings:
            mark_best(
                [row.entries[data, heading] for row in ordered if row.is_ranked and (data, heading) in row.entries]
            )

    title = TITLES[protocol] + (f": variants of {ablated}" if ablated else "")
    if cells[0].runs[0].validation:
        title = f"Validation on held-out known classes, not a leaderboard. {title}"
    table = Table(
        title=one_line(title),
        protocol=protocol,
        recipe=one_line(str(conditions)),
        data=list(columns.values()),
        headings=[*headings, SEEDS, TIME],
        rows=ordered,
        notes=[one_line(note) for note in measured_notes(ordered)],
    )
    if published:
        add_published(table, conditions, columns, rivals=ablated is None)
    return table


def _fill(row: Row, cell: Cell, data: str, protocol: str) -> None:
    row.cells[data] = cell
    seeds = []
    for key, heading in HEADINGS[protocol].items():
        if score := cell.score(key, heading):
            row.entries[data, heading] = Entry.of(score, heading)
            row.entries[data, heading].mark = SEES_NAMES if cell.runs[0].sees_class_names else ""
            seeds.append(score.seeds or 0)
    row.entries[data, SEEDS] = Entry(Score(min(seeds)), str(min(seeds)))
    row.entries[data, TIME] = Entry(Score(cell.seconds), duration(cell.seconds))


def _place(row: Row, ablated: str | None) -> tuple[object, ...]:
    """As in the papers: an ablation runs from the base method, through the variants, to the full method."""
    method = row.variant.method
    named = _named_ablations(method)
    position = named.index(row.variant.overrides) if row.variant.overrides in named else len(named)
    is_full = method == ablated and not row.variant.overrides
    return method == ablated, rank(method, METHODS), is_full, position, rank(row.label, [])
