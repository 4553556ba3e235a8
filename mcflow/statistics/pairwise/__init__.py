"""The statistics of all pairs, on independent rows."""
