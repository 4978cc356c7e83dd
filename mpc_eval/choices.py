"""Options' choices and shown defaults, in a module light enough for ``--help`` and shell completion."""

PROFILES = ("standard", "sacrebleu", "coco", "discourse", "personatkg", "llamafactory")
FORMATS = ("table", "json", "csv", "markdown", "latex")
DATE_ORDERS = ("dmy", "mdy", "ymd")
INPUT_FORMATS = ("json", "csv", "parquet", "excel", "fairseq", "text")
TESTS = ("ttest", "bootstrap", "permutation")
UNITS = ("dialogue", "row")
FIGURE_FORMATS = ("svg", "pdf", "png")
LEVELS = ("nominal", "ordinal", "interval")
TOKENIZERS = (
    "profile",
    "none",
    "13a",
    "intl",
    "char",
    "zh",
    "ja-mecab",
    "ko-mecab",
    "flores101",
    "flores200",
)

ALPHA = 0.05
RESAMPLES = 10_000
