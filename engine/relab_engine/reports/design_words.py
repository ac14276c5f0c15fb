"""The phrases from which each kind words its design for a methods section."""

from collections.abc import Callable
from functools import cached_property

from relab_engine.facts import FEW_SPLITS, SAMPLE
from relab_engine.reports.selectors import Selectors


class DesignWords(Selectors):
    def design(self) -> str:
        """Sentences for a methods section."""
        return ""

    @cached_property
    def has_relatives(self) -> bool:
        return any(row["families"] < row["subjects"] for row in self.run.records(SAMPLE))

    @property
    def repeats(self) -> int:
        """Fewer than the spec's, if no sample size has that many distinct splits."""
        few = [row["repeats"] for row in self.run.records(FEW_SPLITS)]
        n_sizes = self.results["sample_size"].nunique() if "sample_size" in self.results else 1
        return max(few) if len(few) >= max(1, n_sizes) else self.experiment.repeats

    @property
    def keeps_groups(self) -> bool:
        return self.experiment.split_by == "site" or self.has_relatives

    @property
    def keeping_groups(self) -> str:
        groups = "sites" if self.experiment.split_by == "site" else "families"
        return f", keeping {groups} whole" if self.keeps_groups else ""

    def resampling_words(self, folds: int | str, test_share: float | None) -> str:
        group = self.experiment.split_by
        if test_share:
            held_out = f"{'at least ' * (group == 'site')}{test_share:.0%} of subjects held out"
            grouped = f"{group}-grouped " if self.keeps_groups else ""
            return f"{counted(self.repeats, f'{grouped}shuffle split')} with {held_out}"
        if folds == "loo":
            return f"leave-one-{group}-out cross-validation"
        repeats = f"{self.repeats} repeats" if self.repeats > 1 else "one repeat"
        grouped = f", grouped by {group}" if self.keeps_groups else ""
        return f"{repeats} of {folds}-fold cross-validation{grouped}"

    def sizes_in_words(self, words: Callable[[int], str], between: str = " and ") -> str:
        """For a methods section: the spec's sample sizes, or else each target's own."""
        if sizes := getattr(self.experiment, "sample_sizes", None):
            return between.join(map(words, sizes))
        return "; ".join(
            f"{between.join(map(words, self.sizes_of(target)))} for {target}"
            for target in self.options("target")
        )


def counted(count: int, noun: str, plural: str = "") -> str:
    return f"one {noun}" if count == 1 else f"{count:,} {plural or noun + 's'}"
