"""Where two specs differ."""

from collections.abc import Iterator
from typing import Any

from relab_engine.spec.whole import Key


def differences(
    old: dict[str, Any], new: dict[str, Any], within: Key = ()
) -> Iterator[tuple[Key, Any, Any]]:
    for name in old | new:
        before, now = old.get(name), new.get(name)
        if isinstance(before, dict) and isinstance(now, dict):
            yield from differences(before, now, (*within, name))
        elif before != now:
            yield (*within, name), before, now
