"""A long task in a real project, with a scripted model: `python -m tests.benchmarks.real_work`."""
