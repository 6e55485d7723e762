"""Numbers as the page's data holds them."""

import math
from collections.abc import Iterable


def numbers(values: Iterable[float | None], figures: int = 6) -> list[float | None]:
    """Rounded, to keep the page small. JSON has null for all that is not finite."""
    return [
        float(f"{value:.{figures}g}") if value is not None and math.isfinite(value) else None
        for value in values
    ]
