"""The benchmark suite. docs/benchmarks.md says how to run it, and what it measures."""
