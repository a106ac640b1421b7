"""The Python package's public surface as lines of `subject: kind detail`, and what breaks them."""

import ast
import enum
import importlib
import inspect
import re
import subprocess
import sys
from typing import NamedTuple

from ringstep._pool.options import PoolOptions

MODULES = ["ringstep", "ringstep.sb3", "ringstep.pettingzoo", "ringstep.ray", "ringstep.tianshou"]
SPECIAL_METHODS = {
    f"__{name}__" for name in ["enter", "exit", "len", "getitem", "getattr", "copy", "deepcopy"]
}

# The reference hides these methods and these classes' constructors.
HOOKS = {"close_extras", "getattr_depth_check"}
NOT_MADE_BY_USERS = {"ringstep.Remote", "ringstep.Snapshot"}


class Fact(NamedTuple):
    subject: str
    kind: str
    detail: str = ""
    # What comes from a third party, or is not in the manual, is not recorded. It can still satisfy
    # an earlier record.
    ours: bool = True


def write(path, facts):
    lines = (f"{each.subject}: {each.kind} {each.detail}".rstrip() for each in facts if each.ours)
    path.write_text("\n".join(dict.fromkeys(lines)) + "\n")


def read(path):
    return [Fact(*line) for line in re.findall(r"^(.+?): (\S+) ?(.*)$", path.read_text(), re.M)]


def is_ours(cls):
    return cls.__module__.partition(".")[0] == "ringstep"


class Source(str):
    """A default that prints as Python source."""

    __repr__ = str.__str__


def signature(function, method=False):
    def plain(parameter):
        default = parameter.default
        if isinstance(default, enum.Enum):
            default = Source(f"{type(default).__name__}.{default.name}")
        return parameter.replace(annotation=parameter.empty, default=default)

    parameters = list(inspect.signature(function).parameters.values())[method:]
    return str(inspect.Signature([plain(each) for each in parameters]))


def bases(subject, cls):
    own = [each for each in cls.__mro__ if is_ours(each)]
    for base in cls.__mro__:
        name = f"{base.__module__}.{base.__qualname__}".removeprefix("builtins.")
        if "._" not in name and base is not object:
            direct = base in own or any(base in each.__bases__ for each in own)
            yield Fact(subject, "is-a", name, direct and name != subject)


def members(subject, cls):
    for name in dir(cls):
        if name.startswith("_") and name not in SPECIAL_METHODS:
            continue
        owner = next(each for each in cls.__mro__ if name in vars(each))
        member, path = vars(owner)[name], f"{subject}.{name}"
        ours = is_ours(owner) and name not in HOOKS
        yield Fact(path, "exists", ours=ours and not inspect.isfunction(member))
        if name in SPECIAL_METHODS:
            yield Fact(path, "exists", ours=ours)
        elif inspect.isfunction(member):
            yield Fact(path, "takes", signature(member, method=True), ours)
        elif isinstance(member, classmethod) and ours:
            yield Fact(path, "takes", signature(member.__func__, method=True))
        elif getattr(member, "fset", None) or inspect.ismemberdescriptor(member):
            yield Fact(path, "assignable", ours=ours)


def of_class(subject, cls):
    yield Fact(f"{subject}.__module__", "equals", repr(cls.__module__))
    if inspect.isfunction(cls.__init__) or inspect.isfunction(cls.__new__):
        yield Fact(subject, "takes", signature(cls), subject not in NOT_MADE_BY_USERS)
    if issubclass(cls, tuple):  # Programs unpack it, so it cannot even grow.
        yield Fact(f"{subject}._fields", "equals", repr(cls._fields))
    yield from bases(subject, cls)
    yield from members(subject, cls)


def of_modules(released=()):
    """Also tries the names in `released`, since dir() omits what a module's __getattr__ gives."""
    paths = [fact.subject.rpartition(".") for fact in released]
    for module in map(importlib.import_module, MODULES):
        expected = [name for parent, _, name in paths if parent == module.__name__]
        for name in sorted({*dir(module), *module.__all__, *expected}):
            if not hasattr(module, name):
                continue
            subject, value = f"{module.__name__}.{name}", getattr(module, name)
            yield Fact(subject, "exists", ours=False)
            if name in module.__all__:
                yield Fact(subject, "in-__all__")
                if inspect.isclass(value):
                    yield from of_class(subject, value)
                elif callable(value):
                    yield Fact(subject, "takes", signature(value))
    # Nothing else shows a default such as "no time limit". The class itself is not promised.
    for option in inspect.signature(PoolOptions).parameters.values():
        yield Fact(f"pool option {option.name}", "defaults-to", repr(option.default))


def of_objects(objects):
    """`objects` maps the text of a public call to what it returned."""
    for subject, value in objects.items():
        cls = type(value)
        if cls is dict:
            yield from (Fact(subject, "has-key", repr(key)) for key in value)
            continue
        public = cls.__module__ in MODULES and cls.__name__ in sys.modules[cls.__module__].__all__
        for fact in (*bases(subject, cls), *members(subject, cls)):
            # A public class has its own lines.
            named = fact.detail == f"{cls.__module__}.{cls.__name__}"
            yield fact._replace(ours=fact.ours and (named or not public))
        frozen = getattr(getattr(cls, "__dataclass_params__", None), "frozen", False)
        for name in sorted(getattr(value, "__dict__", ())):
            if not name.startswith("_"):
                yield Fact(f"{subject}.{name}", "exists", ours=frozen)
                yield Fact(f"{subject}.{name}", "assignable", ours=not frozen)


def of_errors(errors):
    """`errors` maps a mistake to the exception that it raised."""
    for mistake, error in errors.items():
        yield from bases(f"error for {mistake}", type(error))


def of_command(*words):
    command = [sys.executable, "-m", "ringstep", *words, "--help"]
    text = subprocess.run(command, check=True, text=True, stdout=subprocess.PIPE).stdout
    for option in re.split(r"\n  (?=-)", text)[1:]:
        default = re.search(r"default:\s+([\d.]+)", option)
        for flag in re.findall(r"(?:^|, )(--?[\w-]+)", re.split(r"  |\n", option)[0]):
            subject = " ".join(["ringstep", *words, flag])
            yield Fact(subject, "exists", ours=not default)
            if default:
                yield Fact(subject, "defaults-to", default[1])
    if not words:
        for word in re.search(r"\{([\w,-]+)\}", text)[1].split(","):
            yield from of_command(word)


class Parameters:
    """A signature, from its text."""

    def __init__(self, text):
        parsed = ast.parse(f"def f{text}: ...").body[0].args
        self.positional = [each.arg for each in (*parsed.posonlyargs, *parsed.args)]
        self.keywords = {each.arg for each in (*parsed.args, *parsed.kwonlyargs)}
        self.args, self.kwargs = parsed.vararg, parsed.kwarg
        names = [*self.positional, *(each.arg for each in parsed.kwonlyargs)]
        required = [None] * (len(self.positional) - len(parsed.defaults))
        defaults = [*required, *parsed.defaults, *parsed.kw_defaults]
        self.defaults = {
            name: each and ast.unparse(each) for name, each in zip(names, defaults, strict=True)
        }


def takes_every_call(subject, released, today):
    old, new = Parameters(released), Parameters(today)
    # Other keywords go to the user's env or function, where any name may be in use.
    forwards = old.kwargs and old.kwargs.arg != "pool_options" and not subject.endswith(".close")
    return (
        new.positional[: None if old.args else len(old.positional)] == old.positional
        and (new.keywords == old.keywords if forwards else new.keywords >= old.keywords)
        and (new.args or not old.args)
        and (new.kwargs or not old.kwargs)
        and all(each in (None, new.defaults[name]) for name, each in old.defaults.items())
        and all(each or name in old.defaults for name, each in new.defaults.items())
    )


def breaks(released, today):
    """Says for each subject how today's facts fall short of the released ones."""
    details = {}
    for fact in today:
        details.setdefault((fact.subject, fact.kind), []).append(fact.detail)
    found = {}
    for subject, kind, detail, _ in released:
        now = details.get((subject, kind), [])
        if detail in now or (kind == "takes" and now and takes_every_call(subject, detail, now[0])):
            continue
        found.setdefault(subject, f"released: {kind} {detail}; today: {', '.join(now) or 'no'}")
    return found
