"""Between the batches of a rollout's steps, and arrays whose first axis is the step."""

import itertools
import reprlib
from collections.abc import Callable, Mapping, Sequence
from typing import Any

import numpy as np

from ringstep._codec.space_tree import Node, PerEnv
from ringstep._core import NodeKind
from ringstep._errors import BadType, BadValue


def is_nest(tree: Node, actions: Any) -> bool:
    """Whether they are nested as the space is, with steps inside; or else a sequence of steps."""
    if tree.has_own_batch:
        return False
    if tree.kind == NodeKind.DICT:
        return isinstance(actions, Mapping)
    return isinstance(actions, tuple) if tree.kind == NodeKind.TUPLE else True


def _length(label: str, part: Any) -> int:
    try:
        if hasattr(part, "__getitem__") and not isinstance(part, str | bytes | Mapping):
            return len(part)
    except TypeError:
        pass
    raise BadType(f"a rollout's {label} must have an item for each step, not {reprlib.repr(part)}")


def steps_of(tree: Node, actions: Any) -> tuple[int, Callable[[int], Any]]:
    """How many steps there are, and a function that gives the batch of each."""
    if not (tree.children and is_nest(tree, actions)):
        return _length(tree.label, actions), actions.__getitem__
    counts: list[tuple[str, int]] = []
    _map(tree, actions, lambda node, part: counts.append((node.label, _length(node.label, part))))
    for label, count in counts:
        if count != counts[0][1]:
            raise BadValue(
                f"a rollout's {label} has {count} steps, and {counts[0][0]} has {counts[0][1]}"
            )
    return counts[0][1] if counts else 0, lambda step: _map(
        tree, actions, lambda _, part: part[step]
    )


def _map(node: Node, nest: Any, function: Callable[[Node, Any], Any]) -> Any:
    """As Node.map, but a space with a batch format of its own counts as a leaf."""
    if node.has_own_batch or node.kind in (NodeKind.TENSOR, NodeKind.VALUE):
        return function(node, nest)
    children = enumerate(node.children)
    return node.nest([_map(each, node.child_of(nest, at), function) for at, each in children])


def join_actions(
    tree: Node, pieces: list[list[Any]], steps: int, envs: int, is_own: bool = False
) -> Any:
    """Each piece has every leaf's actions for some envs. They are in order of steps, then envs.

    `is_own`: the pieces are not the user's, so the result need not be a copy.
    """
    places = itertools.count()

    def join(leaf: Node) -> Any:
        place = next(places)
        parts = [piece[place] for piece in pieces]
        if leaf.kind == NodeKind.TENSOR and not parts:
            return leaf.blank(0, envs)
        if leaf.kind == NodeKind.TENSOR:
            try:
                whole = (
                    np.asarray(parts[0]) if len(parts) == 1 and is_own else np.concatenate(parts)
                )
                return whole.reshape(steps, envs, *whole.shape[1:])
            except ValueError:  # A drop-in passes on actions of any shape.
                pass
        items = itertools.chain.from_iterable(parts)
        return tuple(tuple(itertools.islice(items, envs)) for _ in range(steps))

    def join_part(node: Node, _: None) -> Any:
        if not node.has_own_batch:
            return join(node)
        # Its own format is known only by how to take it apart, so each step has a list by env.
        by_leaf = node.map(join)

        def action(step: int, env: int) -> Any:
            return node.map(lambda _, rows: rows[step][env], by_leaf)

        return tuple(PerEnv(action(step, env) for env in range(envs)) for step in range(steps))

    return _map(tree, tree.nesting(), join_part)


def stack(tree: Node, batches: Sequence[Any]) -> Any:
    """An array at each tensor; and where a space has none, a tuple with each step's batch."""
    if tree.kind == NodeKind.VALUE or tree.has_own_batch:
        return tuple(batches)
    # SubprocVecEnv gives an array of objects for a nest inside a nest.
    if tree.kind == NodeKind.TENSOR or isinstance(batches[0], np.ndarray):
        return np.stack(batches)
    children = dict(zip(tree.keys, tree.children, strict=True))
    if tree.kind == NodeKind.TUPLE:
        return tuple(
            stack(child, [each[key] for each in batches]) for key, child in children.items()
        )
    # A parallel env's batches lack a key of the space, and may have others in only some steps.
    keys = dict.fromkeys(key for batch in batches for key in batch)
    columns = {key: [each.get(key) for each in batches] for key in keys}
    spaced = {key: stack(child, columns[key]) for key, child in children.items() if key in keys}
    return spaced | {key: _stack_extra(columns[key]) for key in keys if key not in children}


def _stack_extra(parts: list[Any]) -> Any:
    """An array if every step has one of the same shape; or else each step's value, or None."""
    alike = all(isinstance(each, np.ndarray) and each.shape == parts[0].shape for each in parts)
    return np.stack(parts) if alike else tuple(parts)


def stack_numbers(steps: Sequence[Any], like: Any) -> Any:
    """Rewards or flags. A step in which every env reset has scalars, whatever the others have."""
    if isinstance(like, dict):  # By agent. A key that is no agent's is zero in steps that lack it.
        others = {key: step[key] for step in steps for key in step if key not in like}
        return {key: stack_numbers([step[key] for step in steps], like[key]) for key in like} | {
            key: _stack_extra([step.get(key, np.zeros_like(some)) for step in steps])
            for key, some in others.items()
        }
    shapes = {each.shape for each in steps}
    if len(shapes) <= 1:
        return np.array(steps) if shapes else like
    shape = max(shapes, key=len)
    grown = [each.reshape(each.shape + (1,) * (len(shape) - each.ndim)) for each in steps]
    return np.stack([np.broadcast_to(each, shape) for each in grown])
