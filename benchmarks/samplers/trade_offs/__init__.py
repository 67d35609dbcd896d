"""Benchmarks of the samplers under constraints, and with several objectives."""
