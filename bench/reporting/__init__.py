"""What the benchmark yields, and the tables and plots that are made of it."""
