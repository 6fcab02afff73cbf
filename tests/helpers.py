"""Short ways to the parts of a run, for tests."""

from ncdbench.config.options import DiscoverOptions, RunOptions
from ncdbench.config.request import resolve_request
from ncdbench.pipeline.discover import prepare
from ncdbench.pipeline.fit import new_method
from ncdbench.pipeline.load import load
from ncdbench.pipeline.pretrain import known_model
from ncdbench.splitting.load import draw_variant
from ncdbench.splitting.options import Options
from ncdbench.splitting.sources import resolve


def drawn_split(data, *, setting=None, default_setting="gcd", root=None, download=True, no_labels=False, **varied):
    options = Options(setting, no_labels=no_labels, **varied)
    return draw_variant(*resolve(str(data), setting, default_setting, root, download, no_labels=no_labels), options)


def inputs_of(data, **options):
    return load(data, resolve_request(RunOptions(**options)))


def prepared(data, method, **options):
    return prepare(DiscoverOptions(data, method, **options))


def method_of(run):
    """As it is before any training of its own."""
    pretrained = known_model(run.inputs, run.config.pretraining) if run.config.pretraining else None
    return new_method(run, run.config, run.count, pretrained)
