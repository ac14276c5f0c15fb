"""The maps that are drawn. Each is from the split where its own ICC is nearest the median."""

from collections.abc import Iterator
from dataclasses import replace
from typing import Any, cast

import numpy as np
import pyarrow.compute as pc

from relab_engine.data.dataset import Dataset
from relab_engine.fitting.maps import agreement, written_out
from relab_engine.fitting.tuning import PastTuning
from relab_engine.kinds.half_split.stored import (
    DRAWN,
    PICTURE_ONE,
    REPRESENTATIVE,
    REPRESENTATIVE_MAPS,
    HalfKey,
    Representative,
)
from relab_engine.models.univariate import t_statistics
from relab_engine.part import Part, Unit
from relab_engine.records import FITS, RESULTS, Label
from relab_engine.reports.results import KEY
from relab_engine.studies.study import AnyStudy
from relab_engine.studies.target_sets import TargetSet


def _choose(results: Part) -> Iterator[Representative]:
    metrics = [f"icc{ending}" for ending in DRAWN.values()]
    wanted = pc.field("metric").isin(metrics) & (pc.field("condition") == "observed")
    wanted &= ~pc.field("value").is_null(nan_is_null=True)
    iccs: dict[tuple[Any, ...], dict[str, dict[int, float]]] = {}  # by key, metric and repeat
    for row in results.tables[RESULTS.name].filter(wanted).sort_by("repeat").to_pylist():
        by_metric = iccs.setdefault(tuple(row[name] for name in KEY), {})
        by_metric.setdefault(row["metric"], {})[row["repeat"]] = row["value"]
    for key in sorted(iccs):
        chosen = dict(zip(KEY, key, strict=True)) | {"icc": np.nan}
        for metric, by_repeat in sorted(iccs[key].items()):
            values = np.array(list(by_repeat.values()))
            # Rounding must not decide between the two splits around the median.
            repeat = list(by_repeat)[np.abs(values - np.median(values)).round(12).argmin()]
            chosen |= {f"repeat{metric.removeprefix('icc')}": repeat, metric: by_repeat[repeat]}
            chosen.setdefault("repeat", repeat)  # a model may have only Haufe maps
        yield cast(Representative, chosen)


def jobs(results: Part) -> Iterator[Label]:
    """Each carries what tuning chose in its splits, so that the refit needs no inner folds."""
    fits = results.tables[FITS.name].filter(pc.field("condition") == "observed").to_pandas()
    choices = fits.set_index([*KEY, "repeat", "half"]).reindex(columns=["hyperparameter", "chosen"])
    tuned = dict(zip(choices.index, choices.itertuples(index=False, name=None), strict=True))
    for chosen in map(dict, _choose(results)):
        key = tuple(chosen[name] for name in KEY)
        repeats = {chosen[name] for name in chosen if name.startswith("repeat")}
        own = {(repeat, half): tuned[*key, repeat, half] for repeat in repeats for half in (1, 2)}
        yield cast(Label, chosen | {"tuned": own})


def refit(study: AnyStudy, job: Label, dataset: Dataset) -> Part:
    """Also measures how like the univariate map each half's Haufe map is."""
    part, likeness, name = Part(), [], job["model"]
    (target,) = (target for target in study.cohort.targets if target.name == job["target"])
    chosen: dict[str, Any] = dict(job)
    tuned = chosen.pop("tuned")
    defined = (item for item in DRAWN.items() if np.isfinite(chosen.get(f"icc{item[1]}", np.nan)))
    repeats = {drawn: chosen[f"repeat{ending}"] for drawn, ending in defined}
    for repeat in sorted(set(repeats.values())):
        unit = Unit(job["connectome"], job["sample_size"], repeat)
        for half, split in enumerate(study.splits(unit), 1):
            holdout = study.holdout(dataset, unit, split)
            value, words = tuned[repeat, half]
            targets = replace(TargetSet.of([target]), tuned=PastTuning(np.array([value]), [words]))
            (fitted,) = holdout.evaluate({name: study.models[name]}, targets)
            for drawn in (drawn for drawn, own in repeats.items() if own == repeat):
                weights, _, by_node = drawn.partition("_")
                values = written_out(fitted.maps[weights])[0].astype(float)
                if by_node:  # centred, as an offset would use up the precision
                    values = dataset.space.node_sums(values)
                    values = np.nan_to_num(values - np.nanmean(values))
                scale = PICTURE_ONE / (np.sqrt(np.mean(values**2)) or 1)
                key = HalfKey(unit.connectome, unit.size, target.name, name, drawn, half)
                sums = part.part_for(private=target.dominated)
                sums.add_sum(REPRESENTATIVE_MAPS, key, np.rint(values * scale).astype(np.int64))
            if "haufe" in fitted.maps and repeat == job["repeat"]:
                t = t_statistics(fitted.targets, fitted.training)
                likeness.append(agreement(fitted.maps["haufe"], t).icc)
    record = cast(Representative, chosen) | {
        "haufe_univariate_r": float(np.mean(likeness or np.nan))
    }
    part.add_rows(REPRESENTATIVE, [record])
    return part
