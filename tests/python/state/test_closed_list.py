"""Each class that is trusted to pickle itself has a sample, which must act the same afterwards."""

import importlib
import itertools
import sys

import numpy as np
import pytest

from ringstep._codec import objects
from ringstep._state.saved_types import OWN_PICKLE
from state_envs import Holder, transfer

NEXT = "list(itertools.islice(x, 3))"
# By package: code that makes a sample, and code that reads `x`, the default being `repr(x)`.
SAMPLES = {
    "builtins": [
        *(
            f"type('Own', ({cls},), {{}})({value})"
            for cls, value in [
                ("list", [1]),
                ("tuple", [1]),
                ("dict", {1: 2}),
                ("set", [1]),
                ("frozenset", [1]),
                ("bytearray", 2),
                ("bytes", 2),
                ("str", 1),
                ("int", 3),
                ("float", 0.1),
            ]
        ),
        *(
            "1j",
            "range(1, 9, 2)",
            "slice(1, 2)",
            "...",
            "NotImplemented",
            "str.upper",
            "int.__add__",
        ),
        ("(3).__add__", "x(1)"),
        *(
            (f"started({each})", NEXT)
            for each in (
                *(
                    "[1, 2]",
                    "reversed([1, 2])",
                    "(1, 2)",
                    "range(9)",
                    "'äb'",
                    "'ab'",
                    "b'ab'",
                    "{1, 2}",
                ),
                *("np.arange(4)", "{1: 2, 3: 4}", "{1: 2, 3: 4}.values()", "{1: 2, 3: 4}.items()"),
                *(
                    "enumerate('ab')",
                    "zip('ab', 'cd')",
                    "map(abs, [1, -2])",
                    "filter(None, [1, 0, 2])",
                    "reversed('ab')",
                ),
            )
        ),
    ],
    "array": ["array.array('h', [1])"],
    "collections": [
        *(
            "collections.deque([1], 2)",
            "collections.OrderedDict(b=1, a=2)",
            "collections.Counter('aab')",
        ),
        *("collections.defaultdict(list, a=[1])", ("started(collections.deque('abc'))", NEXT)),
    ],
    "datetime": [
        *("datetime.date(2000, 1, 2)", "datetime.time(3, fold=1)", "datetime.timedelta(1.5)"),
        *("datetime.datetime(2000, 1, 2, tzinfo=datetime.UTC)", "datetime.UTC"),
        *("module('pytz').timezone('Asia/Tokyo')", "module('dateutil.tz').tzoffset(None, 60)"),
    ],
    "decimal": ["decimal.Decimal('0.10')"],
    "functools": [("functools.partial(pow, 2, mod=5)", "x(3)")],
    "_io": [
        (f"read_one(module('io').{each})", "x.read()")
        for each in ("StringIO('ab')", "BytesIO(b'ab')")
    ],
    "itertools": [
        (f"started(itertools.{each})", NEXT)
        for each in (
            *("accumulate([1, 2, 3])", "starmap(pow, [(2, 3), (3, 2)])", "zip_longest('abc', 'd')"),
            "count(2)",
            "cycle('ab')",
            "chain('a', 'bc')",
            "repeat(1, 3)",
            "islice('abcd', 3)",
            "product('ab', 'cd')",
            "permutations('abc')",
            "combinations('abc', 2)",
        )
    ],
    "operator": [
        "operator.itemgetter(1)",
        "operator.attrgetter('a')",
        "operator.methodcaller('a', 1)",
    ],
    "pathlib": [("pathlib.Path('a/b')", "x in {pathlib.Path('a/b')}")],
    "random": [("drawn(random.Random(0), 'gauss')", "x.gauss(), x.random()")],
    "re": ["re.compile('a+', re.I)"],
    "time": ["time.gmtime(0)"],
    "types": ["list[int]", "int | None", "types.SimpleNamespace(a=[1])"],
    "typing": ["typing.Optional[int]", "typing.Literal[1]"],
    "zoneinfo": ["zoneinfo.ZoneInfo('Asia/Tokyo')"],
    "numpy": [
        *("np.datetime64('2000-01')", "np.str_('a')", "np.dtype('f4,>i2')", "np.add", "np.mean"),
        *(("np._NoValue", "x is np._NoValue"), ("np.ma.masked", "x is np.ma.masked")),
        ("drawn(np.random.RandomState(0), 'normal')", "x.normal(size=3).tolist()"),
        *(
            (f"drawn(np.random.{each}(0), 'random_raw')", "x.random_raw()")
            for each in ("MT19937", "Philox", "SFC64")
        ),
        ("np.random.bit_generator.SeedlessSeedSequence()", "x.spawn(1) == [x]"),
    ],
    "pandas": [
        *(
            f"pandas.DataFrame({{'a': [1.0], 'b': 'c'}}){each}"
            for each in ("._mgr", "._mgr.blocks[0]", ".a._mgr")
        ),
        *(
            "pandas.date_range('2000', periods=3, tz='UTC')",
            "pandas.MultiIndex.from_product([['a'], [1]])",
        ),
        *(
            "pandas.Categorical(['a'])",
            "pandas.array([1, None])",
            "pandas.Int8Dtype()",
            "pandas.Timestamp(1)",
        ),
        *(
            "pandas.Timedelta(1)",
            "pandas.Period('2000-01')",
            "pandas.Interval(0, 1)",
            "pandas.offsets.BDay(2)",
        ),
        *(("pandas.NaT", "x is pandas.NaT"), ("pandas.NA", "x is pandas.NA")),
    ],
    "PIL": [("module('PIL.Image').new('RGB', (2, 1), 'red')", "x.tobytes(), x.mode")],
    "polars": ["polars.DataFrame({'a': [1, None]})", "polars.Series([0.5])"],
    "pyarrow": [
        *(
            (f"pyarrow.table({{'a': [1, None]}}){each}", "str(x)")
            for each in ("", "['a']", "['a'].chunk(0)", ".schema", ".field(0)", "['a'].type")
        ),
        ("pyarrow.py_buffer(b'ab')", "x.to_pybytes()"),
    ],
    "pygame": [
        f"pygame.{each}"
        for each in (
            "Rect(1, 2, 3, 4)",
            "FRect(0.5, 2, 3, 4)",
            "Vector2(0.1, 2)",
            "Vector3(1, 2, 0.3)",
            "Color(1, 2, 3, 4)",
        )
    ],
    "scipy": [
        *(
            (f"module('scipy.stats').{each}", "x.rvs(random_state=0)")
            for each in ("norm", "beta(2, 3)")
        ),
        ("module('scipy.spatial').KDTree(np.eye(3))", "x.query([0, 1, 0.5])"),
        (
            "module('scipy.spatial.transform').Rotation.from_rotvec([0.1, 0.2, 0.3])",
            "x.as_quat().tolist()",
        ),
        (
            "module('scipy.interpolate').make_interp_spline(range(5), [0, 1, 0, 2, 0])",
            "x(1.5).item()",
        ),
    ],
    "shapely": [
        ("shapely.Point(0.1, 2)", "x.wkb"),
        ("shapely.STRtree([shapely.Point(0, 1)])", "x.nearest(shapely.Point(0, 0))"),
    ],
    "torch": [
        ("torch.Generator().manual_seed(3)", "torch.rand(2, generator=x).tolist()"),
        "torch.bfloat16",
        "torch.device('cpu')",
        "torch.Size([1])",
    ],
    "jaxlib": ["module('jax.numpy').arange(3.0)"],
}
if sys.version_info >= (3, 15):
    SAMPLES["builtins"] += [
        "frozendict(b=[1], a=2)",
        ("module('dataclasses').MISSING", "x is module('dataclasses').MISSING"),
    ]
MARKS = {
    **dict.fromkeys(("polars", "pyarrow", "scipy", "shapely"), pytest.mark.heavy),
    "jaxlib": pytest.mark.trainers,
}


def started(items):
    next(iterator := iter(items))
    return iterator


def drawn(generator, method):
    getattr(generator, method)()
    return generator


def read_one(file):
    file.read(1)
    return file


@pytest.mark.parametrize(
    "package", [pytest.param(each, marks=MARKS.get(each, ())) for each in SAMPLES]
)
def test_every_listed_class_of(package):
    names = {package: importlib.import_module(package), "module": importlib.import_module, "np": np}
    names |= {"itertools": itertools, "started": started, "drawn": drawn, "read_one": read_one}
    covered, homes = set(), (package, f"_{package}")
    for sample in SAMPLES[package]:
        make, read = (sample, "repr(x)") if isinstance(sample, str) else sample
        value = eval(make, names)
        target = transfer(Holder(value=value), Holder(value=type(value)))
        assert type(target.value) is type(value) or read == NEXT, make
        assert eval(read, names | {"x": target.value}) == eval(read, names | {"x": value}), make
        covered |= {name for own, name in objects.lineage(type(value)) if own in homes}
    assert covered >= OWN_PICKLE[package]


def test_every_listed_package_has_samples():
    assert OWN_PICKLE.keys() - SAMPLES.keys() == {"_collections"}
