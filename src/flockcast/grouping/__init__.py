"""Groups of series with real exemplars: found, kept steady, saved and watched."""

from flockcast.grouping.fitting import group, group_quietly
from flockcast.grouping.hierarchy import Hierarchy
from flockcast.grouping.matching import Comparison, compare
from flockcast.grouping.monitoring import Drift
from flockcast.grouping.partition import Partition, find_groups
from flockcast.grouping.representatives import Representatives, represent
from flockcast.grouping.result import Grouping, load
from flockcast.grouping.scan import PreferenceScan, preference_scan
from flockcast.grouping.settings import GroupSettings
from flockcast.grouping.weekly import StateUpdate, carry, update_state

__all__ = [
    "Comparison",
    "Drift",
    "GroupSettings",
    "Grouping",
    "Hierarchy",
    "Partition",
    "PreferenceScan",
    "Representatives",
    "StateUpdate",
    "carry",
    "compare",
    "find_groups",
    "group",
    "group_quietly",
    "load",
    "preference_scan",
    "represent",
    "update_state",
]
