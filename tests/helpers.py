"""Short ways to the parts of a run, for tests."""

from ncdbench.splitting.load import draw_variant
from ncdbench.splitting.options import Options
from ncdbench.splitting.sources import resolve


def drawn_split(data, *, setting=None, default_setting="gcd", root=None, download=True, no_labels=False, **varied):
    options = Options(setting, no_labels=no_labels, **varied)
    return draw_variant(*resolve(str(data), setting, default_setting, root, download, no_labels=no_labels), options)
