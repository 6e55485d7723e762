"""Gives each model its view in the type and shape that it takes. Only the user's need torch."""

from __future__ import annotations

from collections.abc import Sequence

import numpy as np

from netsim import learning
from netsim.errors import InputError
from netsim.learning.data import Data
from netsim.learning.data.forms import Form, in_forms, possible_forms
from netsim.learning.data.views import View
from netsim.learning.settings import ModelSettings
from netsim.settings import fingerprint

_tryouts: dict[str, learning.Tryout] = {}


def embed_their_input(data: Data, models: Sequence[ModelSettings]) -> bool:
    """Whether any of the `models`, one for each view, takes the standardized values for ids."""
    return data.may_hold_ids and any(
        _tried(model, data, view, form).embeds
        for model, view in zip(models, data.views, strict=True)
        if not model.is_built_in
        for form in possible_forms(data, view)
    )


def fitted(data: Data, models: Sequence[ModelSettings]) -> Data:
    """`data` for the `models` that encode its views."""
    pairs = zip(models, data.views, strict=True)
    return in_forms(data, [_form(model, data, view) for model, view in pairs])


def _form(model: ModelSettings, data: Data, view: View) -> Form:
    forms = possible_forms(data, view)
    if model.is_built_in and data.tokens:
        raise InputError(
            f"{model.kind} takes quantities, and the samples are token ids; name a model that "
            "embeds them",
            ("model", "kind"),
        )
    if model.is_built_in or len(forms) == 1:
        return forms[-1]
    return next((form for form in forms if _tried(model, data, view, form).works), forms[0])


def _tried(model: ModelSettings, data: Data, view: View, form: Form) -> learning.Tryout:
    shape = view.train.shape[1:]
    key = fingerprint(model, shape, str(view.train.dtype), data.outputs, form)
    if key not in _tryouts:
        # A convolution would take a batch as long as its channels for one sample without a batch.
        size = next(size for size in (2, 3, 5, 7, 11) if size not in shape)
        samples = form.of_samples(view.train[np.arange(size) % len(view.train)])
        _tryouts[key] = learning.try_out(model, samples, data.outputs, data.tokens)
    return _tryouts[key]
