"""Looking for models in which a procedure exceeds its level: the probe and the search."""
