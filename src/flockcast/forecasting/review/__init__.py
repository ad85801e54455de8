"""Which series of a forecast need a person's look, and why."""

from flockcast.forecasting.review.ranking import REASONS, review, sums_by_reason

__all__ = ["REASONS", "review", "sums_by_reason"]
