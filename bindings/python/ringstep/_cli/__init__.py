"""The `ringstep` command."""
