"""The app in a real tmux, with a record of the keys that it showed and those that were checked."""

import os
import re
import subprocess
import time
from dataclasses import dataclass

# How hints spell keys, and how tmux does.
_TMUX_NAMES = {
    "↑↓": ["Up", "Down"],
    "←→": ["Left", "Right"],
    "down": ["Down"],
    "Esc": ["Escape"],
    "Ctrl-U": ["C-u"],
}
_STYLE = re.compile(r"\x1b\[([\d;:]*)m")
_UNBOUND_KEY = "F12"


@dataclass(frozen=True)
class Frame:
    styled: str

    @property
    def text(self):
        return _STYLE.sub("", self.styled)

    def __contains__(self, text):
        return text in self.text

    @property
    def cursor(self):
        """The text of the row that the cursor is on."""
        area = self.dialog or self.text.splitlines()
        return next((line.lstrip()[1:].strip() for line in area if re.match(r"\s*›", line)), "")

    @property
    def dialog(self):
        """The lines inside its border."""
        lines = self.text.splitlines()
        tops, bottoms = ([i for i, line in enumerate(lines) if c in line] for c in "╮╯")
        if not (tops and bottoms):
            return []
        left, right = lines[tops[0]].index("╭"), lines[tops[0]].index("╮")
        return [line[left + 1 : right].strip() for line in lines[tops[0] + 1 : bottoms[0]]]

    @property
    def page(self):
        """Such as Runs, or Data/Subjects."""
        names = re.findall(r"\[(?:\d )?(\w+)\]", "\n".join(self.text.splitlines()[:2]))
        return "/".join(names[: 2 if names[:1] == ["Data"] else 1])

    @property
    def keys(self):
        """Each key in sight as (where, key)."""
        if self.dialog:  # it takes every key
            hint = self.dialog[-1]
            labels = [(hint, key) for item in hint.split("  ") for key in _leading_keys(item)]
        else:
            title_bar = self.text.partition("\n")[0]
            labels = [("title bar", key) for key in re.findall(r"[ \[](\S) \w", title_bar)]
            labels += [(self.page, key) for key in self._footer_keys()]
            for item in re.findall(r"↓ more: (.*)", self.text):
                labels += [(f"plot of {self.page}", key) for key in _leading_keys(item)]
        return {(where, key) for where, label in labels for key in _TMUX_NAMES.get(label, [label])}

    def _footer_keys(self):
        """They are in reverse video, which tells them from a message."""
        is_reverse, marked = False, ""
        for place, part in enumerate(_STYLE.split(self.styled)):
            if place % 2 == 0:
                marked += part if is_reverse else re.sub(r".", " ", part)
                continue
            for code in re.sub(r"[34]8;(5;\d+|2;\d+;\d+;\d+)", "colour", part).split(";"):
                if code in ("", "0", "7", "27"):
                    is_reverse = code == "7"
        return " ".join(marked.splitlines()[-2:]).split()


def _leading_keys(item):
    """From "j or down", or "Esc cancel"."""
    return re.match(r"\S*(?: or \S+)*", item)[0].split(" or ")


class Terminal:
    def __init__(self, socket):
        self._socket = socket
        self.shown, self.checked, self.visited = set(), set(), set()
        self._last_page = None

    def tmux(self, *arguments):
        command = ["tmux", "-u", "-f", os.devnull, "-S", self._socket, *arguments]
        return subprocess.run(command, capture_output=True, encoding="utf-8").stdout

    def start(self, command, width=80, height=24):
        self.tmux("new", "-d", f"-x{width}", f"-y{height}", *command)

    def frame(self):
        return Frame(self.tmux("capture-pane", "-p", "-e"))

    def wait(self, condition, seconds=60):
        """For a screen that is at rest and shows this text, or passes this test."""
        condition, deadline, last = _as_test(condition), time.monotonic() + seconds, None
        while (frame := self.frame()) != last or not condition(frame):
            assert time.monotonic() < deadline, f"It never happened:\n{frame.text}"
            last = frame
            time.sleep(0.04)
        return frame

    def do(self, *keys, then):
        """Keys that only lead to the next check."""
        self.tmux("send-keys", *keys)
        return self._note(self.wait(then))

    def check(self, key, effect, typed=None):
        """Presses one key that is in sight. Its effect must be absent before, and come after."""

        def is_in_sight(frame):
            if any(key == own for _, own in frame.keys):
                return True
            self.tmux("send-keys", _UNBOUND_KEY)  # clears a message that covers the footer
            return False

        before = self.wait(is_in_sight)
        assert not _as_test(effect)(before), f"{key} has nothing to prove here:\n{before.text}"
        self.checked |= {(where, own) for where, own in before.keys if own == key}
        return self.do(typed or key, then=effect)

    def _note(self, frame):
        # Just after a page has turned, the footer can still be the last page's.
        if frame.dialog or frame.page == self._last_page:
            self.shown |= frame.keys
        if not frame.dialog:
            self._last_page = frame.page
            self.visited.add(frame.page)
        return frame


def _as_test(condition):
    return (lambda frame: condition in frame) if isinstance(condition, str) else condition


def on(row):
    return lambda frame: frame.cursor.startswith(row)


def closed(frame):
    return "╭" not in frame and "q quit" in frame


def closed_on(text):
    return lambda frame: closed(frame) and text in frame
