"""Groups of settings that are checked when they are made, with errors in plain words."""

import difflib
from collections.abc import Callable
from typing import Any, Self, get_args

from pydantic import BaseModel, ConfigDict, ValidationError, ValidationInfo, field_validator

from capnet.errors import CapnetError

Key = tuple[str, ...]


class Settings(BaseModel):
    model_config = ConfigDict(frozen=True, extra="forbid", allow_inf_nan=False)

    @field_validator("*", mode="before")
    @classmethod
    def _refuse_boolean_as_number(cls, value: Any, info: ValidationInfo) -> Any:
        annotation = cls.model_fields[info.field_name or ""].annotation
        if isinstance(value, bool) and annotation is not bool:
            raise ValueError("this is not a yes or no setting")
        return value

    @classmethod
    def checked(cls, values: Any, where: Callable[[Key], str] = lambda key: "") -> Self:
        """`where` says in which file and line a key was set, as the start of a message."""
        try:
            return cls.model_validate(values)
        except ValidationError as error:
            # A misspelt key also shows up as a missing one, so it is reported first.
            problems = sorted(error.errors(), key=lambda p: p["type"] != "extra_forbidden")
            keys = [tuple(map(str, problem["loc"])) for problem in problems]
            lines = [where(k) + cls._explain(k, p) for k, p in zip(keys, problems, strict=True)]
            raise CapnetError("\n".join(lines)) from None

    @classmethod
    def keys(cls) -> list[Key]:
        keys: list[Key] = []
        for name, field in cls.model_fields.items():
            keys.append((name,))
            for kind in (field.annotation, *get_args(field.annotation)):
                if isinstance(kind, type) and issubclass(kind, Settings):
                    keys += [(name, *key) for key in kind.keys()]  # noqa: SIM118
        return keys

    @classmethod
    def _explain(cls, key: Key, problem: Any) -> str:
        name = ".".join(key)
        if problem["type"] == "extra_forbidden":
            valid = cls.keys()
            near = difflib.get_close_matches(key[-1].lower(), [k[-1] for k in valid], 1, 0.7)
            if not near:
                return f"unknown key {name!r}"
            alike = [k for k in valid if k[-1] == near[0]]
            meant = ".".join(next((k for k in alike if k[:1] == key[:1]), alike[0]))
            return f"unknown key {name!r}; the nearest valid one is {meant!r}"
        if problem["type"] == "missing":
            return f"{name} is missing"
        if problem["type"] == "model_type":
            return f"{name or 'this'} should hold keys and values, not {problem['input']!r:.60}"
        cause = problem["msg"].removeprefix("Value error, ").replace("Input should", "should")
        if isinstance(problem["input"], dict):
            return f"{name}: {cause}" if name else cause
        return f"{name} is {problem['input']!r:.60}, but {cause}"
