"""From a worker's configuration to its factories: it first becomes like the script."""

from collections.abc import Callable, Iterable
from typing import Any, NamedTuple

from ringstep import _core
from ringstep._codec import module_paths, pickling
from ringstep._sharing import object_server, resource_tracking
from ringstep._sharing.captured_arrays import private_buffers
from ringstep._worker.script import (
    debugging,
    interpreter,
    log_records,
    main_module,
    prints,
    registries,
    variables,
)


class Inherited(NamedTuple):
    """What a drop-in's worker has been given with its process."""

    factories: list[Callable[[], Any]] | None = None  # by a fork; or else they come pickled
    initializer: Callable[[], object] | None = None
    known: Iterable[Any] = ()  # see pickling.inherited_by_fork
    arrays: int | None = None  # the handle of the captured arrays, under its number here
    permits: int | None = None  # see ringstep._worker.max_concurrency
    objects: dict[int, Any] | None = None  # such as locks, which only multiprocessing can pass on


def _become_like_script(config: dict[str, Any], received: set[Any]) -> None:
    script = config["script"]
    prints.adopt(**script["prints"])
    log_records.adopt(script.get("logging"))
    debugging.adopt()
    if "interpreter" in script:
        interpreter.adopt_before_imports(script["interpreter"])
    if "resource_tracking" in config:
        resource_tracking.adopt(**config["resource_tracking"])
    if script["same_machine"]:
        resource_tracking.spare_others_blocks()
        main_module.adopt(object_server.Reference(*config["caller_hooks"]), received)


def load_factories(
    config: dict[str, Any], received: set[Any], inherited: Inherited
) -> list[Callable[..., Any]]:
    """`received` gains the classes that come with them."""
    if "script" in config:
        _become_like_script(config, received)
    if inherited.factories is not None:
        received.update(inherited.known)
        if inherited.initializer is not None:
            inherited.initializer()
        return inherited.factories

    handle, size = config["arrays"]
    if handle is not None:
        _core.stop_inheritance(handle := inherited.arrays or handle)

    initialized: dict[str, dict[str, Any]] = {}  # by module
    set_on_classes: list[tuple[type, str, Any]] = []

    def load(parcel: tuple[bytes, list[tuple[int, int]]]) -> tuple[Any, list[dict[str, Any]]]:
        own_globals: list[dict[str, Any]] = []
        buffers = private_buffers(handle, size, parcel[1])
        obj = pickling.loads(parcel[0], received, buffers, own_globals)
        for each in own_globals:
            each.update(initialized.get(each["__name__"], {}))
        return obj, own_globals

    if "script" in config:
        script = config["script"]
        module_paths.adopt(config["places"], script["same_machine"], script["directory"])
    scripts_variables = None
    if config["variables"] is not None:
        same_machine = config["script"]["same_machine"]
        captured, files = config["variables"]
        scripts_variables = variables.ScriptVariables(captured, files, same_machine, received)
    adopted = registries.ScriptRegistries(config["registries"]) if config["registries"] else None

    # It runs before the factories' imports, since it may be there to set what those read.
    if config["initializer"] is not None:
        initializer, own_globals = load(config["initializer"])
        before = {cls: dict(vars(cls)) for cls in received}
        initializer()
        set_on_classes = [
            (cls, name, value)
            for cls, old in before.items()
            for name, value in vars(cls).items()
            if value is not old.get(name, old)
        ]
        initialized |= {each["__name__"]: each for each in own_globals}
    if scripts_variables is not None:
        scripts_variables.end_initializer()
    if adopted is not None:
        adopted.load_packed_specs(lambda number: load(config["specs"][number])[0])
    factories = [load(config["factories"][key])[0] for key in config["order"]]
    for cls, name, value in set_on_classes:  # Loading a class again has put back its attributes.
        setattr(cls, name, value)
    if "script" in config:
        interpreter.adopt_after_imports(config["script"]["interpreter"])
        log_records.attach()
    return factories
