"""The statistics of all pairs, on autocorrelated series."""
