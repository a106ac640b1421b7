"""The objects of other packages whose own pickles are not exact: a file for each package.

To add a package, write `<package>_state.py` with a `LIBRARY = Library(...)`, and give it a test.
Files of that name are found by themselves. library.py has the interface, and pygame_state.py is a
short example. A class whose own pickle is exact needs only a line in saved_types.py.
"""
