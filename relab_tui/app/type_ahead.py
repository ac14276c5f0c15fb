"""Keys in the order that they were meant, though a slow link delivers several at once.

Textual sends each key straight to the focused widget, before the key ahead of it has turned the
page or opened a dialog.
"""

import asyncio
from collections.abc import Awaitable, Callable
from contextlib import suppress

from textual.app import App
from textual.events import Event

_PATIENCE = 0.5  # seconds; a widget may close without getting to the end of its queue


async def pass_on_keys(
    app: App[None], keys: asyncio.Queue[Event], deliver: Callable[[Event], Awaitable[None]]
) -> None:
    while True:
        await deliver(await keys.get())
        await _handled(app)  # the key
        await _handled(app)  # what it set off, such as a new dialog taking the focus


async def _handled(app: App[None]) -> None:
    """Follows the messages so far, from the focused widget up to the app."""
    if not app.screen_stack:  # it is closing
        return
    with suppress(TimeoutError):
        async with asyncio.timeout(_PATIENCE):
            for node in (app.focused or app.screen).ancestors_with_self:
                reached = asyncio.Event()
                if node.call_later(reached.set):
                    await reached.wait()
