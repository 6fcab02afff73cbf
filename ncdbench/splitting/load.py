"""The split that a run uses."""

from pathlib import Path

from ncdbench.console import note
from ncdbench.data.table import Table
from ncdbench.splitting.definition import Definition
from ncdbench.splitting.draw import draw
from ncdbench.splitting.drawn import DrawnSplit
from ncdbench.splitting.options import Options, vary
from ncdbench.splitting.sources import resolve


def load_split(
    data: str,
    *,
    setting: str | None = None,
    default_setting: str = "gcd",
    known: int | str | Path | None = None,
    labelled_fraction: float | None = None,
    imbalance: float | None = None,
    validate: bool = False,
    root: Path | None = None,
    download: bool = True,
) -> DrawnSplit:
    """Draws the split of `data`: a benchmark's name, a split file, a folder or a CSV manifest.

    Without `setting`, a split file keeps its own, images with an unlabelled pile get `gcd`, and
    anything else gets `default_setting`. docs/data.md describes the other options.
    """
    options = Options(setting, known, labelled_fraction, imbalance, validate)
    definition, table = resolve(str(data), setting, default_setting, root, download)
    return draw_variant(definition, table, options)


def draw_variant(definition: Definition, table: Table, options: Options) -> DrawnSplit:
    variant = vary(definition, options)
    if variant is not definition and definition.counts:
        draw(definition, table)  # a variant has no digest of its own, so the original vouches for the data
    if table.row_order == "sorted" and variant.labelled_fraction < 1:
        note("This copy has lost the archive's row order, so its labelled images differ from the literature's.")
    return draw(variant, table)
