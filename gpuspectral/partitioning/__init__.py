"""Balanced k-way parts: coarsen, split spectrally, refine on the way back up."""
