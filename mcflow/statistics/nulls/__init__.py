"""Draws from the statistics' joint null, for maxT and the bootstrap."""
