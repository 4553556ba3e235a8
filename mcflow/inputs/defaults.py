"""Defaults that both a function and its command show. This imports nothing, to keep help quick."""

ALPHA = 0.05
PROCEDURE = "bh"
SEED = 0
RESAMPLES = 1000

TOLERANCE = 1e-10
SEARCH_SECONDS = 60.0
CANDIDATES = 1000
SCREEN_REPLICATES = 8192
LEADERS = 10
PROBE_RISK = 0.001
"""The chance that a verdict's violation is false; also that its ceiling is."""

GRAPH_PROCEDURE = "holm"
GROUP_PROCEDURE = "westfall_young_stepdown"
GROUP_RESAMPLES = 10_000
WAVELET = "sym4"
WINDOWS = 50

ESTIMATOR = "far_tail"
