"""Benchmarks of the samplers and pruners: `python -m benchmarks.samplers --help`."""
