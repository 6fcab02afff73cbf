"""What a stage writes down about itself. Each record is a plain dict whose keys are typed."""

from ncdbench.records.citations import Citation
from ncdbench.records.reading import FORMAT, read_estimate, read_pretraining, read_record, read_result
from ncdbench.records.stages import (
    ClassCount,
    Digests,
    EstimateRecord,
    PretrainRecord,
    Provenance,
    Result,
    Setting,
    SplitSummary,
)

__all__ = [
    "FORMAT",
    "Citation",
    "ClassCount",
    "Digests",
    "EstimateRecord",
    "PretrainRecord",
    "Provenance",
    "Result",
    "Setting",
    "SplitSummary",
    "read_estimate",
    "read_pretraining",
    "read_record",
    "read_result",
]
