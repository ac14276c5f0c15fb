"""Values as short text."""

import math
from collections import Counter
from collections.abc import Collection, Iterable
from pathlib import Path
from textwrap import wrap
from typing import TYPE_CHECKING

from rich.text import Text

if TYPE_CHECKING:
    import pandas as pd

    from relab_engine.data.cohort import Cohort
    from relab_engine.pipeline import Plan
    from relab_engine.runs.estimate import Estimate

_DEAR_FROM = 60  # seconds
_WORTH_A_RANGE = 1.2  # the ratio of its ends


def duration(seconds: float) -> str:
    if seconds < 90:
        return f"{math.ceil(seconds)} s"
    return f"{seconds / 60:.0f} min" if seconds < 5400 else f"{seconds / 3600:.1f} h"


def cost(estimate: Estimate) -> str:
    time, workers = f"about {duration(estimate.seconds)}", estimate.workers
    if estimate.seconds > _WORTH_A_RANGE * estimate.least_seconds:
        least, most = duration(estimate.least_seconds), duration(estimate.seconds)
        time = f"about {least.removesuffix(f' {most.split()[-1]}')} to {most}"
    noun = "worker" if workers == 1 else "workers"
    return f"{time} and {math.ceil(estimate.memory / 1e8) / 10} GB with {workers} {noun}"


def cost_of_tests(plan: Plan, only_if_dear: bool = False) -> str:
    estimate = plan.estimate
    is_dear = estimate.test_seconds > max(_DEAR_FROM, estimate.seconds / 2)
    if not estimate.test_seconds or (only_if_dear and not is_dear):
        return ""
    most = f", most for {estimate.dearest_to_test}" if len(plan.study.models) > 1 else ""
    return f"Tests take up to {duration(estimate.test_seconds)}{most}; permutations = 0 skips them"


def aligned(table: pd.DataFrame, width: float = math.inf) -> str:
    """To the left, so that the marks after some numbers shift none.

    Columns past the width start a further block, beside those that tell the rows apart.
    """
    texts = [[str(name), *map(str, values)] for name, values in table.items()]
    columns = list(map(_padded, texts))
    n_names = next((n for n in range(1, len(texts)) if not table.iloc[:, :n].duplicated().any()), 1)
    blocks = [columns[: n_names + 1]]
    for column in columns[n_names + 1 :]:
        if sum(len(own[0]) + 2 for own in blocks[-1]) + len(column[0]) > width:
            blocks.append(columns[:n_names])
        blocks[-1].append(column)
    return "\n\n".join(
        "\n".join("  ".join(row).rstrip() for row in zip(*block, strict=True)) for block in blocks
    )


def _padded(cells: list[str]) -> list[str]:
    width = max(map(len, cells))
    return [cell.ljust(width) for cell in cells]


def hanging(line: str, width: int, indent: int = 4) -> list[str]:
    """Wrapped so that what runs over cannot pass for a new line."""
    return wrap(line, width, subsequent_indent=" " * indent)


def run_names(paths: Collection[Path]) -> dict[Path, str]:
    """Each folder's name, after as many of its parents as tell it from the others."""
    names: dict[Path, str] = {}
    for depth in range(1, 1 + max((len(path.parts) for path in paths), default=0)):
        ends = {path: str(Path(*path.parts[-depth:])) for path in paths if path not in names}
        counts = Counter(ends.values())
        names |= {path: end for path, end in ends.items() if counts[end] == 1}
    return {path: names[path] for path in paths}


def with_mark(name: str, is_marked: bool) -> str:
    return f"[x] {name}" if is_marked else f"[ ] {name}"


def target_costs(cohort: Cohort) -> list[str]:
    """What each of several targets costs the sample that they share, the dearest first."""
    costs, shared = cohort.target_costs, len(cohort.subjects)
    if len(costs) < 2:
        return []
    lines = [
        f"{name} costs the shared sample {cost.costs:,} subjects; {cost.has:,} have it"
        for name, cost in sorted(costs.items(), key=lambda item: (-item[1].costs, item[1].has))
    ]
    if shared < 0.9 * max(cost.has for cost in costs.values()):
        lines.append('With samples = "per_target", each target keeps all who have it')
    return lines


def flowed(items: Iterable[Text], width: int) -> list[Text]:
    """On as many lines as it takes to break none of them."""
    lines = [Text()]
    for item in items:
        if lines[-1] and lines[-1].cell_len + 2 + item.cell_len > width:
            lines.append(Text())
        lines[-1].append("  " if lines[-1] else "").append(item)
    return lines
