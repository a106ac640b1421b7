"""Python's part in turning spaces and values into the engine's tensors and bytes."""
