from typing import Any

import ncdbench
from ncdbench.cli.run_options import print_record, with_options
from ncdbench.config.options import PretrainOptions


@with_options(PretrainOptions)
def pretrain(options: dict[str, Any], as_json: bool) -> None:
    """Train on the labelled images, for `discover` to reuse.

    \b
    Example:
      ncdbench pretrain --data cifar100-50 --seed 1
    """
    record = ncdbench.pretrain(**options)
    loss = "" if record["loss"] is None else f", last loss {record['loss']:.3f}"
    print_record(record, as_json, [f"Pretrained on {record['data']}{loss}", f"Run: {record['run']}"])
