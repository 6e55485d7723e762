from typing import Any


class RadioPlan:
    notes: tuple[str, ...] = ()


def plan_radio(*_: Any) -> RadioPlan:
    return RadioPlan()
