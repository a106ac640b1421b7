"""The closed list: which classes' instances a snapshot saves, and in what way.

A class is refused unless it is plain Python, or is listed here, in resources.py, in the Writer's
own table or by a file in libraries/.
"""

import enum
import sys
import types

from ringstep._codec import objects

# Their own pickles hold all that their behaviour depends on. Each has a test.
OWN_PICKLE = {
    "builtins": {
        *("list", "tuple", "dict", "set", "frozenset", "bytearray", "bytes", "str", "int", "float"),
        *("complex", "range", "slice", "ellipsis", "NotImplementedType"),
        *("list_iterator", "list_reverseiterator", "tuple_iterator", "range_iterator"),
        *("str_iterator", "str_ascii_iterator", "bytes_iterator", "set_iterator", "iterator"),
        *("dict_keyiterator", "dict_valueiterator", "dict_itemiterator"),
        *("enumerate", "zip", "map", "filter", "reversed"),
        *("method_descriptor", "wrapper_descriptor", "method-wrapper"),
    },
    "array": {"array"},
    "collections": {"deque", "OrderedDict", "defaultdict", "Counter", "_deque_iterator"},
    "_collections": {"_deque_iterator"},  # its home before Python 3.12
    "datetime": {"date", "datetime", "time", "timedelta", "timezone", "tzinfo"},
    "decimal": {"Decimal"},
    "functools": {"partial"},
    "_io": {"StringIO", "BytesIO"},
    # For their subclasses, until Python 3.13. See libraries/itertools_state.py.
    "itertools": {
        *("count", "cycle", "chain", "repeat", "islice", "product", "permutations"),
        *("combinations", "accumulate", "starmap", "zip_longest"),
    },
    "operator": {"itemgetter", "attrgetter", "methodcaller"},
    "pathlib": {"PurePath"},
    "random": {"Random"},
    "re": {"Pattern"},
    "time": {"struct_time"},
    "types": {"SimpleNamespace", "GenericAlias"},
    "typing": {"_Final"},
    "zoneinfo": {"ZoneInfo"},
    "numpy": {
        *("generic", "dtype", "ufunc", "_ArrayFunctionDispatcher", "_NoValueType"),
        *("MaskedConstant", "RandomState", "BitGenerator", "SeedlessSeedSequence"),
    },
    "pandas": {
        *("Block", "BlockManager", "SingleBlockManager"),
        *("Index", "ExtensionArray", "ExtensionDtype"),
        *("Timestamp", "Timedelta", "Period", "Interval", "BaseOffset", "NaTType", "NAType"),
    },
    "PIL": {"Image"},
    "polars": {"DataFrame", "Series"},
    "pyarrow": {"Array", "ChunkedArray", "Table", "DataType", "Schema", "Field", "Buffer"},
    "pygame": {"Rect", "FRect", "Vector2", "Vector3", "Color"},
    "scipy": {"rv_generic", "rv_frozen", "cKDTree", "Rotation", "BSpline"},
    "shapely": {"Geometry", "BaseGeometry", "STRtree"},
    "torch": {"Generator", "dtype", "device", "Size"},
    "jaxlib": {"ArrayImpl"},
}
OWN_PICKLE[types.UnionType.__module__].add(types.UnionType.__name__)  # typing.Union from 3.14 on
if sys.version_info >= (3, 15):
    OWN_PICKLE["builtins"] |= {"frozendict", "sentinel"}
_LISTED = {(package, name) for package, names in OWN_PICKLE.items() for name in names}
_HOOKS = {
    "__reduce_ex__",
    "__reduce__",
    "__getstate__",
    "__setstate__",
    "__getnewargs__",
    "__getnewargs_ex__",
}
# A copy of such an object would stand for nothing, or release a resource a second time.
_SIGNS_OF_A_HANDLE = {"__del__", "thisown", "_bootstrap"}  # the last two: SWIG's, a thread's
_COMPILED_FUNCTIONS = ("cython_function_or_method", "fused_cython_function", "nb_func")


class Strategy(enum.Enum):
    PICKLE = enum.auto()  # its own pickle is exact
    ATTRIBUTES = enum.auto()  # the class is plain Python, and its hooks for pickle are bypassed
    BOTH = enum.auto()  # a listed base class pickles its part, and may forget the attributes
    REFUSED = enum.auto()


@objects.per_class
def strategy_for(cls: type) -> Strategy:
    bases, lineage = cls.__mro__[:-1], objects.lineage(cls)[:-1]
    is_plain = objects.is_plain(cls)
    if is_plain and any(not _SIGNS_OF_A_HANDLE.isdisjoint(vars(base)) for base in bases):
        return Strategy.REFUSED
    if issubclass(cls, enum.Enum):
        return Strategy.PICKLE
    if packages := {package for package, _ in _LISTED.intersection(lineage)}:
        is_of_listed_package = lineage[0][0] in packages - {"builtins"}
        is_named_tuple = issubclass(cls, tuple) and "_fields" in vars(cls)
        if lineage[0] in _LISTED or is_of_listed_package or is_named_tuple:
            return Strategy.PICKLE
        # What a subclass from elsewhere adds must be attributes, and must leave the pickle alone.
        added = [
            base
            for base, (package, _) in zip(bases, lineage, strict=True)
            if package.lstrip("_") not in packages and "_fields" not in vars(base)
        ]
        if not any(objects.is_compiled(base) or _HOOKS & vars(base).keys() for base in added):
            return Strategy.BOTH
        if lineage[0][0] in ("pytz", "dateutil"):  # Their time zones are listed as tzinfo.
            return Strategy.PICKLE
    if is_plain:
        return Strategy.ATTRIBUTES
    is_pybind11_enum = hasattr(cls, "__members__")
    cython_pickles_all_fields = all("__reduce_cython__" in vars(each) for each in bases)
    if cls.__name__ in _COMPILED_FUNCTIONS or is_pybind11_enum or cython_pickles_all_fields:
        return Strategy.PICKLE
    return Strategy.REFUSED
