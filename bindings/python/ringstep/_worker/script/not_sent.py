"""For a value of the script's that cannot be sent: an error, if an env ever uses it."""

from typing import Any, NoReturn

from ringstep._errors import BadType

_OPERATIONS = """call bool len iter next contains getitem setitem delitem enter exit str format int
    float index fspath array neg lt le gt ge add radd sub rsub mul rmul truediv rtruediv matmul
    rmatmul setattr"""


class NotSent:
    """The script has set this variable to what cannot be sent. Set it in initializer= too."""

    __slots__ = ("_message",)
    _message: str

    def __init__(self, place: str, problem: str) -> None:
        message = (
            f"a worker cannot be given the script's value of {place}: it has a {problem}. Set it "
            'in initializer=, or use ringstep.AsyncVectorEnv with context="fork".'
        )
        object.__setattr__(self, "_message", message)

    def __getattr__(self, name: str) -> Any:
        if name.startswith("__"):  # Tools probe every object for names such as __wrapped__.
            raise AttributeError(name)
        self._refuse()

    def _refuse(self, *args: Any, **kwargs: Any) -> NoReturn:
        raise BadType(self._message)


for _name in _OPERATIONS.split():
    setattr(NotSent, f"__{_name}__", NotSent._refuse)
