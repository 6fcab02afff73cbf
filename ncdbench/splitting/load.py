"""The split that a run uses."""

from ncdbench.console import note
from ncdbench.data.table import Table
from ncdbench.splitting.definition import Definition
from ncdbench.splitting.draw import draw
from ncdbench.splitting.drawn import DrawnSplit
from ncdbench.splitting.options import Options, vary
from ncdbench.splitting.relabel import beneath, with_recorded_labels


def draw_variant(definition: Definition, table: Table, options: Options) -> DrawnSplit:
    original = beneath(definition)
    variant = vary(original, options)
    if variant is not original and original.counts:
        draw(original, table)  # a variant has no digest of its own, so the original vouches for the data
    if table.row_order == "sorted" and variant.labelled_fraction < 1:
        note("This copy has lost the archive's row order, so its labelled images differ from the literature's.")
    split = draw(variant, table)
    return split if options.no_labels else with_recorded_labels(split, definition.made)
