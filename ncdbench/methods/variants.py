from ncdbench.records.variants import VARIANTS, variant_name  # noqa: F401
