from typing import Annotated, Any

from typer import Option

import ncdbench
from ncdbench.cli.run_options import AsJson, Data, print_record, with_run_options


@with_run_options
def pretrain(
    data: Data,
    method: Annotated[str | None, Option(help="Whose pretraining to run. [default: uno; ours-akt in GCD]")] = None,
    as_json: AsJson = False,
    **options: Any,
) -> None:
    """Train on the labelled images, for `discover` to reuse.

    \b
    Example:
      ncdbench pretrain --data cifar100-50 --seed 1
    """
    record = ncdbench.pretrain(data, method=method, **options)
    loss = "" if record["loss"] is None else f", last loss {record['loss']:.3f}"
    print_record(record, as_json, [f"Pretrained on {record['data']}{loss}", f"Run: {record['run']}"])
