"""The kinds of env that a pool can hold. Each module opens a pool of one kind."""
