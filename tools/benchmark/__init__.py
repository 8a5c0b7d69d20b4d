"""The benchmarks behind docs/speed.md."""
