"""What Python does differently on each system. The engine has its own layer for that."""
