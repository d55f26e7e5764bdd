"""The papers' experiments, one a file. docs/studies.md has their results.

A study's file binds `run`, which takes a `Bench` and returns a `Table`, and may bind `DATA`.
"""

NAMES = (
    "operations",
    "comparison",
    "capacity",
    "ablations",
    "backoff",
    "noise",
    "timing",
    "adaptation",
    "quantisation",
    "ac_lstm",
)
