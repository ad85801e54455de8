"""What each blended method is made of, and how its weights are learned."""

import numpy as np

from flockcast.forecasting.blend import blend_weights, error_products
from flockcast.forecasting.ingredients import Ingredients
from flockcast.forecasting.windows import Window

Made = dict[str, Ingredients]  # by the name of the source

_MODELS = {"regression": 0.6, "theta": 0.25, "damped": 0.15}

# Each source's share before any evidence. The first three are one recipe, on the groups that were
# found, on one group, and on shuffled labels.
RECIPES = {
    "per_group": (("group", 0.45), ("shape", 0.45), ("panel", 0.1)),
    "global_pool": (("panel", 0.45), ("panel", 0.45), ("panel", 0.1)),
    "random_groups": (("shuffled group", 0.45), ("shuffled shape", 0.45), ("panel", 0.1)),
    "flockcast": (("group", 0.425), ("shape", 0.425), ("panel", 0.1), ("series", 0.05)),
}


def blend(
    method: str, windows: list[Window], made: list[Made]
) -> tuple[list[np.ndarray], dict[str, float]]:
    """The method's forecast in each window, and its weights, learned on all but the first."""
    parts = [(source, model) for source, _ in RECIPES[method] for model in _MODELS]
    prior = [share * weight for _, share in RECIPES[method] for weight in _MODELS.values()]
    spares = [("panel", model) for model in made[0]["panel"].forecasts if model not in _MODELS]
    parts, start = [*parts, *spares], np.pad(prior, (0, len(spares)))
    stacks = [np.stack([each[s].forecasts[model] for s, model in parts], axis=2) for each in made]
    products, examples = [], 0
    for window, stack in zip(windows[1:], stacks[1:], strict=True):
        assert window.actual is not None
        errors = stack - window.actual[..., None]
        if (found := error_products(errors, *window.noise, start)) is not None:
            products.append(found)
            examples += np.isfinite(window.actual).sum()
    weights = blend_weights(products, start, examples)
    named = {f"{s} {model}": float(w) for (s, model), w in zip(parts, weights, strict=True)}
    # Rounding must not take a blend outside its ingredients, such as off a constant.
    return [(stack @ weights).clip(stack.min(axis=2), stack.max(axis=2)) for stack in stacks], named
