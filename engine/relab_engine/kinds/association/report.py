"""The associations, told level by level, each beside its replicability."""

from collections.abc import Callable, Iterator
from functools import cached_property, partial
from typing import Any, ClassVar

import numpy as np
import pandas as pd

from relab_engine.arrays import Floats
from relab_engine.charts import Bars, Brain, Chart, HeatMap, number, p_text
from relab_engine.data.connectomes.triangle import as_matrix
from relab_engine.kinds.association.spec import Association
from relab_engine.kinds.association.tables import WHICH, associations, findings, replicability
from relab_engine.reports.audit import audit
from relab_engine.reports.brains import N_LINKS, brain, networks, with_parcels, with_pictures
from relab_engine.reports.design_words import counted
from relab_engine.reports.glossary import GLOSSARY
from relab_engine.reports.methods_of_tests import about_moves, about_shuffles
from relab_engine.reports.reporter import Reporter
from relab_engine.reports.results import Choice, Results, matching
from relab_engine.reports.verdict import block
from relab_engine.reports.views import Listing, NodeMap, View
from relab_engine.stats.significance import ALPHA

_WHERE = ("target", "connectome")
_RANKED = 16
_CAPTIONS = {
    "Brain": "Each node's t for the target, or its edges' mean t: all, and those established by q.",
    "Brain edges": f"Each node's mean t, and the {N_LINKS} strongest edges: all, and established.",
    "Nodes": "The nodes with the strongest association.",
    "Network pairs": "The mean t of the edges in each pair of networks: all, and established.",
    "Edges": "Each edge's t for the target: all, and those established by q.",
    "Replicability": "Of what one half finds at each level, the share that the other confirms.",
}
_PLURALS = {"network_pair": "network pairs"}


class AssociationReporter(Reporter):
    experiment: Association
    tables: ClassVar = {
        "associations": associations,
        "replicability": replicability,
        "audit": audit,
    }
    inner_tables: ClassVar = {"findings": findings}
    map_tables = ("associations",)
    fits_models = False
    glossary: ClassVar = {name: GLOSSARY[name] for name in ("half", "established")}

    def __init__(self, run: Results) -> None:
        self.run, self.experiment = run, run.spec.experiment  # type: ignore[assignment]
        self.results = run.table("findings")

    @property
    def key(self) -> str:
        return (
            "By q, by p_fwe: at most 0.05. In halves: how many one half finds by q. Confirmed: "
            f"their share in the other half, which chance puts at {self._chance:.1%}."
        )

    def headline(self) -> pd.DataFrame:
        counts = self._counts
        table = self.named_columns(counts[[*WHICH[len(self.run.spaces) < 2 :], "level"]])
        for heading, name in (("tested", "size"), ("by q", "by_q"), ("by p_fwe", "by_fwe")):
            table[heading] = counts[name].map("{:,}".format)
        table["by q"] = table["by q"].mask(counts["level"] == "component", "")
        for heading, name, form in (
            ("in halves", "found", ",.1f"),
            ("confirmed", "confirmed", ".0%"),
        ):
            table[heading] = ["" if np.isnan(v) else format(v, form) for v in counts[name]]
        return table.astype(str)

    def verdict(self, choice: Choice) -> list[str]:
        blocks, chosen = [], self.rows({k: choice[k] for k in WHICH if k in choice}, self._counts)
        for (connectome, target), levels in chosen.groupby(WHICH, sort=False):
            facts = self.target_facts[str(target)]
            where = f"{self.name(connectome)}, n = {facts['subjects']:,}, {self._sides}"
            heading = f"{self.with_positive_class(str(target))}: {where}"
            blocks.append(block(heading, list(map(self._line, levels.to_dict("records")))))
        for target, facts in self.target_facts.items():
            if choice.get("target", target) == target and matching(chosen, target=target).empty:
                kept = "One subject dominates it, so its findings are only in private/."
                blocks.append(
                    block(self.name(target), [kept if facts["dominated"] else "Not tested yet."])
                )
        return blocks

    def terms(self) -> dict[str, str]:
        terms = {
            "q": "q is a level's false discovery rate, and p_fwe its family-wise error rate. "
            "Neither allows for other levels or targets."
        }
        if self.experiment.repeats:
            terms["confirmed"] = (
                "A half's finding is confirmed if the other half gives the same sign at p ≤ 0.05. "
                f"Chance confirms {self._chance:.1%}."
            )
        return terms

    def leading(self) -> dict[str, Choice]:
        return {target: {"target": target} for target in self.results["target"].unique()}

    def views(self) -> list[View]:
        rows = {
            name: matching(self._counts, level=name) for name in ("edge", "node", "network_pair")
        }
        with_nodes = [name for name, space in self.run.spaces.items() if space.nodes]
        parcelled = matching(rows["edge"], connectome=with_parcels(self))
        offered: dict[str, tuple[Callable[[Choice], Chart], pd.DataFrame]] = {
            "Brain": (self._brain, matching(rows["node"], connectome=with_pictures(self))),
            "Brain edges": (partial(self._brain, with_edges=True), parcelled),
            "Nodes": (self._nodes, rows["node"]),
            "Network pairs": (self._pairs, rows["network_pair"]),
            "Edges": (self._edges, matching(rows["edge"], connectome=with_nodes)),
        }
        views = [
            View(name, _WHERE, build, of=of, caption=_CAPTIONS[name], is_signed=True)
            for name, (build, of) in offered.items()
        ]
        halves, caption = self.run.table("replicability"), _CAPTIONS["Replicability"]
        views.append(View("Replicability", _WHERE, self._replicability, of=halves, caption=caption))
        return [view for view in views if view.of is not None and len(view.of)] or views[-1:]

    def node_maps(self) -> Iterator[NodeMap]:
        for connectome, target in matching(self._counts, level="node")[WHICH].to_numpy():
            t, q = self._by_node({"connectome": connectome, "target": target})
            yield NodeMap(connectome, (target, "t"), t)
            yield NodeMap(connectome, (target, "t", "established"), np.where(q <= ALPHA, t, 0))

    def listings(self) -> list[Listing]:
        # The coarsest first, as it is the one that most often holds.
        levels = self._counts.iloc[::-1].sort_values(
            "level", key=lambda n: n == "component", kind="stable"
        )
        order = levels["target"].map(self.experiment.targets.index).sort_values(kind="stable").index
        return [Listing("Findings", (*_WHERE, "level"), self._listed, levels.loc[order])]

    def design(self) -> str:
        return " ".join(self._sentences())

    def _sentences(self) -> Iterator[str]:
        experiment, levels = self.experiment, set(self.results["level"])
        feature = "edge" if "edge" in levels else "region"
        confounds = ", ".join(self.confounds_of())
        beside = (
            f", beside the confounds ({confounds}; never the target itself)" if confounds else ""
        )
        if experiment.harmonize == "combat":
            yield "The features were first harmonized across sites by ComBat (Johnson et al. 2007)."
        if experiment.standardize in ("subjects", "both"):
            yield f"Each subject's {feature}s were z-scored."
        yield f"Each {feature} was regressed on the target{beside}, which gave its t."
        clustered = ", with errors clustered by family," * self.has_relatives
        yield (
            f"Its {self._sides} p was the larger of the t-test's{clustered} and a saddlepoint "
            "approximation to that of resampled residuals."
        )
        coarser = [name for name in ("node", "network_pair", "network") if name in levels]
        if coarser := coarser[feature == "region" :]:
            names = " and ".join(_PLURALS.get(name, f"{name}s") for name in coarser)
            yield f"For {names}, we tested the mean t by permutation (Noble et al. 2022)."
        if "component" in levels:
            yield (
                f"Components of edges of one sign with t beyond {experiment.nbs_threshold:g} were "
                "tested by their number of edges (Zalesky et al. 2010)."
            )
        yield (
            f"Family-wise p-values came from each level's largest standardised statistic in "
            f"{experiment.n_permutations:,} permutations of the target, and q-values from the "
            "p-values of a level (Benjamini & Hochberg 1995)."
        )
        yield from about_moves(self, list(self.target_facts))
        yield from about_shuffles(self)
        if experiment.repeats:
            yield (
                f"In {counted(self.repeats, 'random pair')} of halves{self.keeping_groups}, "
                "replicability was the share of one half's findings at q ≤ 0.05 that had the same "
                "sign and p ≤ 0.05 in the other."
            )

    @property
    def _sides(self) -> str:
        tail = self.experiment.tail
        return "two-sided" if tail == "both" else f"one-sided ({tail})"

    @property
    def _chance(self) -> float:
        return ALPHA / 2 if self.experiment.tail == "both" else ALPHA

    @cached_property
    def _counts(self) -> pd.DataFrame:
        """A row for each level, with its strongest entry."""
        rows, keys = self.results, [*WHICH, "level"]
        rows = rows.assign(by_q=rows["q"] <= ALPHA, by_fwe=rows["p_fwe"] <= ALPHA)
        counts = rows.groupby(keys, sort=False).agg(
            size=("p_fwe", "size"), by_q=("by_q", "sum"), by_fwe=("by_fwe", "sum")
        )
        strongest = _by_strength(rows).drop_duplicates(keys)[[*keys, "name", "statistic", "p_fwe"]]
        halves = self.run.table("replicability")
        return counts.reset_index().merge(strongest, "left", keys).merge(halves, "left", keys)

    def _line(self, row: dict[Any, Any]) -> str:
        plural = _PLURALS.get(row["level"], f"{row['level']}s").capitalize()
        best = f"{row['name']}, p_fwe = {p_text(row['p_fwe'])}"
        if row["level"] == "component":
            return (
                f"{plural}: {row['by_fwe'] or 'none'} established; the largest has "
                f"{row['statistic']:,.0f} edges ({best})."
            )
        line = f"{plural}: none of {row['size']:,} established"
        if row["by_q"] or row["by_fwe"]:
            line = (
                f"{plural}: {row['by_q']:,} of {row['size']:,} established by q and "
                f"{row['by_fwe']:,} by p_fwe, led by {row['name']} (t = {number(row['statistic'])})"
            )
        if row["found"] > 0:
            found, confirmed = row["found"], row["confirmed"]
            return f"{line}. A half finds {found:,.1f}, and the other confirms {confirmed:.0%}."
        return f"{line}. No half finds any." if row["found"] == 0 else f"{line}."

    def _listed(self, choice: Choice) -> pd.DataFrame:
        rows = _by_strength(self.rows(choice))
        columns = ["name", "statistic", "p", "q", "p_fwe"]
        if choice["level"] == "component":
            return rows[["name", "statistic", "p_fwe"]].astype({"statistic": int})
        return rows[columns + ["component"] * (choice["level"] == "edge")]

    def _by_node(self, choice: Choice) -> Floats:
        """t and q."""
        rows = self.rows(choice, level="node").set_index("name")[["statistic", "q"]]
        return rows.reindex(list(self.run.spaces[choice["connectome"]].nodes)).to_numpy(float).T

    def _node_statistic(self, choice: Choice) -> str:
        is_mean = self.run.spaces[choice["connectome"]].unit == "edge"
        return self.signed("mean t" if is_mean else "t", choice["target"])

    def _brain(self, choice: Choice, with_edges: bool = False) -> Brain:
        connectome, edges = choice["connectome"], None
        if with_edges or connectome not in with_parcels(self):
            edges = _all_and_established(*self._by_edge(choice))
        nodes = _all_and_established(*self._by_node(choice))
        return brain(self, connectome, "Associations", self._node_statistic(choice), nodes, edges)

    def _by_edge(self, choice: Choice) -> Floats:
        return self.rows(choice, level="edge")[["statistic", "q"]].to_numpy(float).T

    def _nodes(self, choice: Choice) -> Bars:
        rows = _by_strength(self.rows(choice, level="node"))[:_RANKED]
        labels = rows["name"] + np.where(rows["q"] <= ALPHA, " *", "")
        name = self._node_statistic(choice)
        series = {"* q ≤ 0.05": rows["statistic"].to_numpy(float)}
        return Bars("Strongest nodes", name, "node", labels.tolist(), series)

    def _pairs(self, choice: Choice) -> HeatMap:
        own = list(dict.fromkeys(self.run.spaces[choice["connectome"]].networks))
        rows = self.rows(choice, level="network_pair").set_index("name")
        names = [" -- ".join(sorted([a, b])) for a in own for b in own]
        t, q = rows[["statistic", "q"]].reindex(names).to_numpy(float).T.reshape(2, len(own), -1)
        quantity, labels = self.signed("mean t", choice["target"]), list(map(self.name, own))
        return HeatMap("Network pairs", quantity, _all_and_established(t, q), labels)

    def _edges(self, choice: Choice) -> HeatMap:
        space = self.run.spaces[choice["connectome"]]
        maps = _all_and_established(*self._by_edge(choice))
        panels = {name: as_matrix(v, len(space.nodes), space.kept) for name, v in maps.items()}
        named = list(space.nodes), networks(self, choice["connectome"])
        return HeatMap.by_network("Edges", self.signed("t", choice["target"]), panels, *named)

    def _replicability(self, choice: Choice) -> Bars:
        rows = self.rows(choice, self.run.table("replicability"))
        labels = [f"{r['level']} ({r['found']:,.1f} found)" for r in rows.to_dict("records")]
        series = {f"chance is {self._chance:.1%}": rows["confirmed"].to_numpy(float)}
        return Bars("Replicability", "Share confirmed in the other half", "level", labels, series)


def _all_and_established(t: Floats, q: Floats) -> dict[str, Floats]:
    return {"all": t, "q ≤ 0.05": np.where(q > ALPHA, 0, t)}


def _by_strength(rows: pd.DataFrame) -> pd.DataFrame:
    return rows.iloc[np.lexsort((-rows["statistic"].abs(), rows["p_fwe"]))]
