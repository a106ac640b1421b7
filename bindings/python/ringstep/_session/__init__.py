"""What a vector class holds: one view of a pool, with its calls, snapshots and rollouts."""
