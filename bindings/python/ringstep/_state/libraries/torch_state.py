"""PyTorch's tensors. Views of one storage stay views, and a gradient comes along."""

import importlib
from typing import Any

from ringstep._codec.objects import MISSING
from ringstep._errors import BadType
from ringstep._sharing import shared_arrays, shared_objects
from ringstep._state.frozen import filled
from ringstep._state.libraries.library import Library, for_subclasses


def _reduce(writer: Any, tensor: Any) -> Any:
    if tensor._backward_hooks or tensor._post_accumulate_grad_hooks:
        raise BadType("it has a hook for its gradient")
    if not tensor.is_leaf:
        writer.computed_tensor = tensor
    grad = tensor.grad if tensor.is_leaf or tensor.retains_grad else None
    contents = "tensor", tensor.requires_grad, grad, vars(tensor)
    array = shared_arrays.array_of_storage(tensor)
    if array is None or not array.size or tensor.is_conj() or tensor.is_neg():
        if type(tensor).__name__ not in ("Tensor", "Parameter"):
            raise BadType(
                "it is a tensor of a class of its own that is not dense or not on the CPU"
            )
        build, arguments = tensor.detach().__reduce_ex__(5)
        return filled(("tensor of", build, arguments, type(tensor)), *contents)
    layout = tensor.storage_offset(), tuple(tensor.shape), tensor.stride()
    place = writer.locator.path_of(tensor) if shared_objects.came_by_call(tensor) else None
    return filled(("tensor view", array, tensor.dtype, layout, type(tensor), place), *contents)


def _as_class(tensor: Any, cls: type) -> Any:
    return tensor if cls is type(tensor) else tensor.as_subclass(cls)


def _view(reader: Any, array: Any, dtype: Any, layout: Any, cls: type, place: Any) -> Any:
    torch = importlib.import_module("torch")
    storage = torch.from_numpy(array).untyped_storage()
    saved = _as_class(torch.empty(0, dtype=dtype, device="cpu").set_(storage, *layout), cls)
    # The caller may go on updating a tensor that it has sent, so the env's own stays if it can.
    own = MISSING if place is None else reader.locator.follow(place)
    fits = shared_objects.came_by_call(own) and (own.shape, own.dtype) == (saved.shape, dtype)
    return own if fits and (reader.options.is_own or torch.equal(own, saved)) else saved


def _fill(reader: Any, tensor: Any, requires_grad: bool, grad: Any, own: dict[str, Any]) -> None:
    if not shared_objects.came_by_call(tensor):
        tensor.requires_grad_(requires_grad)
        tensor.grad = grad
        vars(tensor).update(own)


_MAKERS = {
    "tensor view": _view,
    "tensor of": lambda _, build, arguments, cls: _as_class(build(*arguments), cls),
}
LIBRARY = Library(for_subclasses("torch", "Tensor", _reduce), _MAKERS, {"tensor": _fill})
