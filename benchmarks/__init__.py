"""Run each benchmark from the repository's root: python -m benchmarks.NAME."""
