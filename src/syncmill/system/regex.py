"""Regular expressions that cost nothing until they are used."""

import re
from typing import Any, AnyStr, cast


class _Uncompiled:
    """Stands in for a compiled pattern, and takes over each of its methods on first use."""

    def __init__(self, pattern: str | bytes, flags: int) -> None:
        self.pattern = pattern
        self._flags = flags

    def __getattr__(self, name: str) -> Any:
        value = getattr(re.compile(self.pattern, self._flags), name)
        setattr(self, name, value)
        return value


def regex(pattern: AnyStr, flags: int = 0) -> re.Pattern[AnyStr]:
    """Like `re.compile`, for a module's constants: a command imports hundreds of patterns, and uses few of them.

    Call the result's own methods. The functions of `re` do not accept it.
    """
    return cast(re.Pattern[AnyStr], _Uncompiled(pattern, flags))
