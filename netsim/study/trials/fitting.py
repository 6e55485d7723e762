"""Gives each model its view in the type and shape that it takes."""

from collections.abc import Sequence

from netsim.errors import InputError
from netsim.learning.data import Data
from netsim.learning.data.forms import Form, in_forms, possible_forms
from netsim.learning.data.views import View
from netsim.learning.settings import ModelSettings


def fitted(data: Data, models: Sequence[ModelSettings]) -> Data:
    """`data` for the `models` that encode its views."""
    pairs = zip(models, data.views, strict=True)
    return in_forms(data, [_form(model, data, view) for model, view in pairs])


def _form(model: ModelSettings, data: Data, view: View) -> Form:
    forms = possible_forms(data, view)
    if isinstance(model.kind, str) and data.tokens:
        raise InputError(
            f"{model.kind} takes quantities, and the samples are token ids; name a model that "
            "embeds them",
            ("model", "kind"),
        )
    return forms[-1]
