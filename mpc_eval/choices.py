"""Options' choices and shown defaults, in a module light enough for ``--help`` and shell completion."""

PROFILES = ("standard", "sacrebleu", "coco", "discourse", "personatkg")
FORMATS = ("table", "json", "csv", "markdown", "latex")
INPUT_FORMATS = ("json", "csv", "parquet", "excel", "fairseq", "text")
TESTS = ("ttest", "bootstrap", "permutation")
UNITS = ("dialogue", "row")
FIGURE_FORMATS = ("svg", "pdf", "png")
LEVELS = ("nominal", "ordinal", "interval")
TOKENIZERS = ("profile", "none")

ALPHA = 0.05
RESAMPLES = 10_000
