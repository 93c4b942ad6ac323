"""Options that several commands share, declared once as the parameters of a function."""

from collections.abc import Callable
from functools import wraps
from inspect import Parameter, Signature, signature
from typing import Any

Command = Callable[..., Any]


def with_options(**groups: Callable[..., Any]) -> Callable[[Command], Command]:
    """Offer each group's parameters as options, and pass the group's result under its name."""
    members = {name: signature(group).parameters for name, group in groups.items()}

    def decorate(command: Command) -> Command:
        @wraps(command)
        def expanded(**given: Any) -> Any:
            for name, group in groups.items():
                given[name] = group(**{option: given.pop(option) for option in members[name]})
            return command(**given)

        parameters = [
            option.replace(kind=Parameter.KEYWORD_ONLY)
            for name, own in signature(command).parameters.items()
            for option in members.get(name, {name: own}).values()
        ]
        expanded.__signature__ = Signature(parameters)  # type: ignore[attr-defined]
        expanded.__annotations__ = {option.name: option.annotation for option in parameters}
        return expanded

    return decorate
