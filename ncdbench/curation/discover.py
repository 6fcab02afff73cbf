"""The `discover` command: a run, and after it what only a user's pile needs."""

from pathlib import Path
from typing import Any

from ncdbench.config.options import DiscoverOptions
from ncdbench.console import note
from ncdbench.curation.collected import write_collection
from ncdbench.curation.doubts import report_doubts
from ncdbench.curation.export import check_export
from ncdbench.curation.kept import earlier_names
from ncdbench.curation.lasting import lasting_names
from ncdbench.errors import UserError
from ncdbench.keywords import called_with
from ncdbench.pipeline.discover import execute, prepare
from ncdbench.pipeline.predict import Prediction
from ncdbench.pipeline.run import Run
from ncdbench.records.names import numbered_names
from ncdbench.records.stages import FEATURES
from ncdbench.training import processes


@called_with(DiscoverOptions)
def discover(options: DiscoverOptions) -> dict[str, Any]:
    """Runs `method` on `data`, or finds the finished run, and returns its result.json.

    `data` may also be features or a DataFrame, and `method` a subclass of `Method`. `k` counts all classes.
    """
    export = None if options.export is None else Path(options.export).expanduser()
    export_as = options.export_as.lower()
    if export:
        check_export(export, export_as)  # refuse now, not after the training
    elif export_as != "links":
        raise UserError("--export-as says what --export writes. Add --export DIR.")
    run = prepare(options)
    if export and run.inputs.recipe.backbone == FEATURES:
        raise UserError("This data is features, so it has no pictures to export. Use predictions.csv.")
    is_pile, is_new = not run.inputs.dataset.is_benchmark, not run.is_finished
    result = execute(run, _names_that_last if is_pile else None)
    if processes.is_first():
        if is_pile and is_new:
            report_doubts(run)
        if is_pile or export:
            write_collection(run.folder, run.inputs.dataset, export, export_as)
    return result.as_dict()


def _names_that_last(run: Run, prediction: Prediction, classes: int) -> list[str]:
    """A cluster keeps the name that its photos had in the last run."""
    dataset = run.inputs.dataset
    before = earlier_names(run.folder.path.parent, dataset.training.pictures.fingerprints, dataset.names)
    if not (before != "").any():
        return numbered_names(dataset.known_classes, classes)
    names, changes = lasting_names(dataset.known_classes, classes, prediction.clusters, before)
    note("\n".join(changes))
    return names
