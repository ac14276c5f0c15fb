"""Values as short, harmless text."""

import math
import re

_CONTROLS = re.compile(r"[\x00-\x08\x0b-\x1f\x7f-\x9f]")


def printable(text: object) -> str:
    """Without the characters through which a file's text could command the terminal."""
    return _CONTROLS.sub("\N{REPLACEMENT CHARACTER}", str(text))


def duration(seconds: float) -> str:
    if seconds < 90:
        return f"{math.ceil(seconds)} s"
    return f"{seconds / 60:.0f} min" if seconds < 5400 else f"{seconds / 3600:.1f} h"


def cost(seconds: float, memory: float, workers: int) -> str:
    return f"about {duration(seconds)} and {memory / 1e9:.1f} GB with {workers} worker{'s' * (workers > 1)}"
