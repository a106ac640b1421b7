"""An extension for griffe: shows make_vec's defaults in place of their markers."""

import ast
from typing import Any

import griffe


class RealDefaults(griffe.Extension):
    def on_function_instance(self, *, func: griffe.Function, **_: Any) -> None:
        for parameter in func.parameters:
            member = func.module.members.get(str(parameter.default))
            marker = member.value if isinstance(member, griffe.Attribute) else None
            if isinstance(marker, griffe.ExprCall) and str(marker.function) == "_LeftOut":
                parameter.default = ast.literal_eval(str(marker.arguments[0]))
