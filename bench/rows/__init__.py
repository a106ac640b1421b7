"""The rows of the benchmark: for each, its work, its contestants and its targets."""
