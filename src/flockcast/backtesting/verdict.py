"""Turn comparisons into plain words: did pooling help, did the groups, and what to use."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from math import isnan

from flockcast.backtesting.uncertainty import CONFIDENCE, NOTICEABLE, Comparison, Outcome

Compare = Callable[[str, str], Comparison]

_WORTH_A_SWITCH = 0.005
_PHRASES = {
    "flockcast": "the flockcast blend",
    "per_series": "forecasting each series on its own",
    "global_pool": "one pool of all series",
    "per_group": "pooling within the groups found",
    "random_groups": "pooling within random groups",
    "user_groups": "pooling within your own groups",
    "seasonal_naive": "repeating the last season",
    "exemplar": "scaling each group's exemplar",
    "ets": "exponential smoothing",
    "theta": "the Theta method",
    "intermittent": "the intermittent-demand method",
    "statsmodels_ets": "statsmodels' exponential smoothing",
    "statsmodels_arima": "statsmodels' ARIMA",
}
_POOLED = ("flockcast", "global_pool", "per_group", "user_groups")
_QUESTIONS = {
    ("flockcast", "per_series"): "Did pooling beat per-series forecasts?",
    ("global_pool", "per_series"): "Did one pool alone beat per-series forecasts?",
    ("per_group", "global_pool"): "Did these groups beat one pool?",
    ("per_group", "random_groups"): "Did these groups beat random groups?",
    ("per_group", "user_groups"): "Did these groups beat your own?",
    ("user_groups", "global_pool"): "Did your own groups beat one pool?",
}


def describe(method: str) -> str:
    """A method in a few plain words."""
    return _PHRASES.get(method, method)


@dataclass(frozen=True)
class Finding:
    """One question that the backtest puts to the data, and its answer."""

    question: str
    answer: str
    outcome: Outcome


@dataclass(frozen=True)
class Verdict:
    """What a backtest showed. `use` names the method to forecast with."""

    headline: str
    findings: tuple[Finding, ...]
    use: str
    advice: str
    basis: str

    def __str__(self) -> str:
        answers = [f"- {finding.question} {finding.answer}" for finding in self.findings]
        return "\n".join([self.headline, *answers, self.advice])


def pairs(methods: Sequence[str]) -> list[tuple[str, str]]:
    """The comparisons worth making among `methods`."""
    chosen = [pair for pair in _QUESTIONS if set(pair) <= set(methods)]
    if (pooling := _pooling_pair(methods)) and pooling not in chosen:
        chosen.insert(0, pooling)
    return chosen or [(methods[0], other) for other in methods[1:]]


def judge(ranked: Sequence[str], compare: Compare, n_windows: int) -> Verdict:
    """The verdict on the methods in `ranked`, which runs from the lowest RMSSE to the highest."""
    comparisons = [compare(*pair) for pair in pairs(ranked)]
    findings = tuple(_finding(comparison, n_windows) for comparison in comparisons)
    use, advice = _advise(ranked, compare)
    basis = (
        f"Methods are compared by their typical error (RMSSE). Ranges are {CONFIDENCE:.0%} "
        "intervals that allow for shocks shared between series and between neighbouring dates. "
        "More windows make them narrower."
    )
    lowest = f"The lowest error came from {describe(ranked[0])}."
    if isnan(compare(use, use).change):
        headline = "The methods cannot be ranked: no series changed before its cutoff."
    elif not comparisons:
        headline = f"Only {describe(use)} was run, so there is nothing to compare it with."
    elif isnan(comparisons[0].lo):
        headline = (
            f"One window cannot tell skill from luck, so there is no clear difference. {lowest}"
        )
    else:
        sentences = [*_on_pooling(ranked, compare, n_windows), *_on_groups(ranked, compare)]
        headline = " ".join(sentences) or lowest
    return Verdict(headline, findings, use, advice, basis)


def _pooling_pair(methods: Sequence[str]) -> tuple[str, str] | None:
    # A fixed order, since picking the best pooled method after the fact would flatter pooling.
    pooled = [method for method in _POOLED if method in methods]
    return (pooled[0], "per_series") if pooled and "per_series" in methods else None


def _on_pooling(methods: Sequence[str], compare: Compare, n_windows: int) -> list[str]:
    if not (pair := _pooling_pair(methods)):
        return []
    found = compare(*pair)
    if found.outcome != "unclear":
        verb = "beat" if found.outcome == "better" else "lost to"
        return [f"Pooling {verb} per-series forecasts, with {_amount(found.change)}."]
    unclear = "There was no clear difference between pooled and per-series forecasts"
    if found.windows_won < n_windows or -found.change < NOTICEABLE:
        return [f"{unclear}."]
    return [f"{unclear}, though pooling led in every window, with {_amount(found.change)} overall."]


def _on_groups(methods: Sequence[str], compare: Compare) -> list[str]:
    names = {"global_pool": "one pool", "random_groups": "random groups"}
    controls = [control for control in names if control in methods]
    if "per_group" not in methods or not controls:
        return []

    def those(outcome: Outcome, joint: str) -> str:
        return joint.join(names[c] for c in controls if compare("per_group", c).outcome == outcome)

    beat, lost, level = those("better", " and "), those("worse", " and "), those("unclear", " or ")
    if lost:
        losses = [compare("per_group", control) for control in controls]
        most = max(found.change for found in losses if found.outcome == "worse")
        return [f"Grouping did not help: the groups lost to {lost}, with {_amount(most)}."]
    if not level:
        least = max(compare("per_group", control).change for control in controls)
        return [f"Grouping helped: the groups beat {beat}, with {_amount(least)}."]
    if beat:
        return [f"Grouping did not clearly help: the groups beat {beat}, but not clearly {level}."]
    return [f"Grouping did not clearly help: no clear difference from {level}."]


def _finding(found: Comparison, n_windows: int) -> Finding:
    ours, theirs = describe(found.method), describe(found.against)
    question = _QUESTIONS.get((found.method, found.against), f"Did {ours} beat {theirs}?")
    opening = {"better": "Yes", "worse": "No", "unclear": "No clear difference"}[found.outcome]
    if isnan(found.change):
        detail = "there is no scaled error to compare"
    elif not found.change:
        detail = f"{ours} and {theirs} had the same error"
    else:
        detail = f"{ours} had {_amount(found.change)} than {theirs}"
        if not isnan(found.lo):
            detail += (
                f" ({found.lo:+z.1%} to {found.hi:+z.1%}), "
                f"and was ahead in {found.windows_won} of {n_windows} windows"
            )
    return Finding(question, f"{opening}: {detail}.", found.outcome)


def _amount(change: float) -> str:
    size = f"{abs(change):.1%}" if abs(change) >= NOTICEABLE else "under 0.1%"
    return f"{size} {'less' if change < 0 else 'more'} error"


def _advise(ranked: Sequence[str], compare: Compare) -> tuple[str, str]:
    """Keep to the default unless it clearly lost: the best of many methods is partly lucky."""
    usable = [method for method in ranked if method != "random_groups"] or list(ranked)
    best = usable[0]
    if "flockcast" not in usable:
        return best, f"Use {_named(best)}: it had the lowest error of those tried."
    rivals = [compare(method, "flockcast") for method in usable[: usable.index("flockcast")]]
    rivals = [found for found in rivals if -found.change >= _WORTH_A_SWITCH]
    for found in rivals:
        if found.outcome == "better":
            reason = f"it clearly beat the default, with {_amount(found.change)}"
            return found.method, f"Use {_named(found.method)}: {reason}."
    reason = "no other method did noticeably better"
    if rivals:
        reason = f"{describe(best)} had {_amount(rivals[0].change)}, but that may be luck"
    return "flockcast", f"Use flockcast, the default blend: {reason}."


def _named(method: str) -> str:
    return f"{method} ({_PHRASES[method]})" if method in _PHRASES else method
