"""Ray as a transport: it places a relay on each node and carries bytes to it."""
