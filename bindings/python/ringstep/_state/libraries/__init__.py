"""The types of other packages that need code of their own to be saved: a file for each."""
