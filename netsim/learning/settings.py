"""The scenario's `model`, `train`, `scoring`, `host` and `target` blocks."""

import math
from collections.abc import Mapping
from pathlib import Path
from typing import Annotated, Any, Literal, Self, get_args

from pydantic import (
    BeforeValidator,
    Field,
    JsonValue,
    PlainSerializer,
    PlainValidator,
    SerializationInfo,
    ValidationInfo,
    field_validator,
    model_validator,
)

from netsim.errors import InputError, suggest
from netsim.learning.evaluation.crossing import Crossing
from netsim.settings import (
    ONE_OR_MORE,
    Count,
    NodeName,
    Number,
    Settings,
    Share,
    Whole,
    content_digest,
    fingerprint,
    hashing,
    locate,
)
from netsim.usercode import Code, UserCode, is_code, read_code
from netsim.usercode.libraries import version

BuiltIn = Literal[
    "mlp", "linear", "cnn", "vgg", "resnet18", "gatta-cifar", "gatta-femnist", "gatta-mlp"
]
_ModelWord = Literal[BuiltIn, "transformers"]
_USUAL_LATENT = 16
_DENSE = {"hidden", "latent", "batch_norm", "dropout", "activation"}
_DECODER = {"decoder", "decoder_hidden"}
_USERS_KEYS = _DECODER | {"args", "latent", "activation", "dropout"}
_KEYS_OF_KIND = {
    "transformers": _USERS_KEYS | {"name", "lora", "freeze"},
    "mlp": _DENSE | _DECODER,
    "cnn": _DENSE | _DECODER | {"channels"},
    "vgg": _DENSE | _DECODER | {"channels"},
    "resnet18": _DECODER | {"channels", "activation", "dropout"},
}


# The models of Tian et al., with the layer sizes of the authors' public code.
_PRESETS: dict[str, dict[str, Any]] = {
    "gatta-cifar": {"channels": (64, 64), "hidden": (384,), "latent": 192, "activation": "elu"},
    "gatta-femnist": {"channels": (16, 16), "hidden": (), "latent": 2048, "activation": "elu"},
    "gatta-mlp": {"hidden": (400,), "latent": 100, "batch_norm": True},
}
_DEFAULTS: dict[str, dict[str, Any]] = {
    "mlp": {"hidden": (64,)},
    "cnn": {"channels": (16, 32)},
    "vgg": {"channels": (32, 64, 128), "batch_norm": True, "dropout": 0.3},
    "resnet18": {"channels": (64, 128, 256, 512)},
}


def _word_or_code(words: Any, what: str) -> BeforeValidator:
    """For a key that takes one of the literal `words`, or the user's code."""

    def read(value: Any, info: ValidationInfo) -> Any:
        if is_code(value):
            return read_code(value, info)
        if value not in get_args(words):
            hint = suggest(value, [*get_args(words), "file.py:name"])
            raise ValueError(f"unknown {what} {value!r}; {hint}")
        return value

    return BeforeValidator(read)


_BuiltInChange = Literal["crop", "flip"]
_Change = Annotated[_BuiltInChange | UserCode, _word_or_code(_BuiltInChange, "augmentation")]
Metric = Literal[
    "accuracy",
    "local_accuracy",
    "macro_f1",
    "auc",
    "log_loss",
    "perplexity",
    "relevance_bits",
    "rmse",
]
LOWER_IS_BETTER = ("log_loss", "perplexity", "rmse", "user_error")
_SHARES = ("accuracy", "local_accuracy", "macro_f1", "auc")
_SCORES_OF_TASK = {
    "classification": _SHARES,
    "multi-label": _SHARES,
    "regression": ("rmse",),
    "next-token": ("perplexity", "accuracy", "local_accuracy"),
}


def _read_model_name(value: Any, info: ValidationInfo) -> str | Path:
    if not isinstance(value, str | Path) or not str(value).strip():
        raise ValueError(
            f"found {value!r}, expected a name such as microsoft/resnet-18, or a folder"
        )
    return folder if (folder := locate(value, info)).is_dir() else str(value)


def _write_model_name(name: str | Path, info: SerializationInfo) -> str:
    if not hashing(info):
        return str(name)
    held = content_digest(name) if isinstance(name, Path) else name
    return fingerprint(held, version("transformers"), version("peft"))


_ModelName = Annotated[
    str | Path,
    PlainValidator(_read_model_name, json_schema_input_type=str),
    PlainSerializer(_write_model_name, when_used="json"),
]
_ModuleNames = Annotated[tuple[NodeName, ...], ONE_OR_MORE]


class Lora(Settings):
    """Low-rank adaptation (Hu et al., 2022): a frozen matrix W acts as W + alpha / rank * B A."""

    rank: Annotated[Count, Field(le=4096)] = 8
    """The rows of each A, and the columns of each B."""
    alpha: Annotated[Number, Field(gt=0)] | None = None
    """By default the rank."""
    dropout: Annotated[Share, Field(lt=1)] = 0.0
    """Share of an adapter's inputs that are dropped."""
    targets: _ModuleNames = ()
    """How the names of the adapted layers end; or `all-linear`; by default peft's choice."""


class ModelSettings(Settings):
    """An encoder from one view to a latent, and a decoder from the joined latents to the label."""

    kind: Annotated[_ModelWord | UserCode, _word_or_code(_ModelWord, "model")] = "mlp"
    """The encoder: a built-in one, one from `transformers`, or `file.py:name` of a function or
    class that makes one."""
    args: dict[str, JsonValue] = Field({})
    """Keyword arguments for your own model, such as `{rank: 4}`, or for `from_pretrained`."""
    name: _ModelName | None = None
    """For `transformers`: the model's name on the Hugging Face hub, or its folder."""
    lora: Lora | None = None
    """For `transformers`: train only low-rank adapters and the head."""
    freeze: _ModuleNames = ()
    """For `transformers`: the modules that are not trained, by name or by a pattern with `*`."""
    channels: tuple[Count, ...] | None = None
    """Channels of each convolutional stage; the default depends on the kind."""
    hidden: tuple[Count, ...] | None = None
    """Widths of the encoder's dense layers before the latent: [64] for `mlp`, else none."""
    latent: Count = _USUAL_LATENT
    """Width of the encoder's output."""
    decoder_hidden: tuple[Count, ...] = ()
    """Widths of the decoder's layers before its output."""
    decoder: Literal["dense", "none"] = "dense"
    """`none` takes the encoder's output as the prediction, for a model that is already whole. It
    is the default for `transformers`."""
    activation: Literal["relu", "elu", "tanh", "identity"] = "relu"
    """The function after every layer but the last. `relu` leaks in a latent narrower than 16."""
    batch_norm: bool | None = None
    """Whether batch normalization follows the encoder's layers; by default only in `vgg`."""
    dropout: Annotated[Share, Field(lt=1)] | None = None
    """Share of values dropped after each hidden dense layer: 0.3 for `vgg`, else none."""
    view_dropout: Annotated[Share, Field(lt=1)] = 0.0
    """The chance that a view's latent is masked in training, as a missing one is at inference."""

    @model_validator(mode="before")
    @classmethod
    def _kind_alone(cls, value: Any) -> Any:
        block = {"kind": value} if isinstance(value, str) or is_code(value) else value
        is_pretrained = (
            isinstance(block, Mapping) and str(block.get("kind")).lower() == "transformers"
        )
        return {"decoder": "none", **block} if is_pretrained else block

    @model_validator(mode="after")
    def _keys_apply(self) -> Self:
        allowed = _KEYS_OF_KIND.get(self.kind, set()) if isinstance(self.kind, str) else _USERS_KEYS
        for key, field in type(self).model_fields.items():
            if (
                key not in {"kind", "view_dropout", *allowed}
                and getattr(self, key) != field.default
            ):
                raise InputError(f"has no effect on the model {self.kind}; remove it", (key,))
        if self.kind == "transformers" and not self.name:
            raise InputError(
                "needs a `name`, such as distilbert/distilbert-base-uncased", ("kind",)
            )
        if self.kind == "transformers" and self.decoder == "none" and self.latent != _USUAL_LATENT:
            raise InputError("has no effect unless `decoder` is dense; remove it", ("latent",))
        return self

    def __hash__(self) -> int:
        return hash((self.kind, self.latent))  # `args` has no hash

    @property
    def is_built_in(self) -> bool:
        """Whether its layers are netsim's own, and so known without building them."""
        return self.kind in get_args(BuiltIn)

    def filled(self) -> Self:
        """With the values that this kind fixes, or takes by default."""
        defaults = _DEFAULTS.get(kind := str(self.kind), {})
        missing = {key: value for key, value in defaults.items() if getattr(self, key) is None}
        return self.model_copy(update=_PRESETS.get(kind, missing))

    def check_view(self, shape: tuple[int, ...]) -> None:
        if self.filled().channels and len(shape) != 3:
            raise InputError(
                f"{self.kind} needs images, but a view has the shape {shape}; use kind: mlp",
                ("model", "kind"),
            )

    @property
    def width(self) -> int:
        """Of the latent."""
        model = self.filled()
        return model.channels[-1] if model.kind == "resnet18" and model.channels else model.latent


class OptimizerSettings(Settings):
    """A gradient method, as torch.optim defines it."""

    optimizer: Literal["sgd", "adam", "adamw", "rmsprop"] = "adam"
    """The update rule."""
    lr: Annotated[Number, Field(gt=0)] = 1e-3
    """The learning rate."""
    momentum: Annotated[Share, Field(lt=1)] | None = None
    """Momentum of `sgd` and `rmsprop` (default 0), or Adam's first beta (default 0.9)."""
    smoothing: Annotated[Share, Field(lt=1)] | None = None
    """Decay of the mean squared gradient: 0.999 for Adam, 0.99 for `rmsprop`."""
    epsilon: Annotated[Number, Field(gt=0)] = 1e-8
    """What Adam and `rmsprop` add to their denominator."""
    weight_decay: Annotated[Number, Field(ge=0)] = 0.0
    """The L2 penalty; decoupled for `adamw`."""
    clip_norm: Annotated[Number, Field(gt=0)] | None = None
    """A longer gradient is scaled to this 2-norm, taken over all that one node steps at once."""

    @property
    def betas(self) -> tuple[float, float]:
        """`momentum` and `smoothing`, with their defaults."""
        usual = (0.9, 0.999) if self.optimizer.startswith("adam") else (0.0, 0.99)
        return (
            usual[0] if self.momentum is None else self.momentum,
            usual[1] if self.smoothing is None else self.smoothing,
        )

    @property
    def keeps_mean(self) -> bool:
        """Whether its state has a running mean of the gradient."""
        return self.optimizer.startswith("adam") or bool(self.momentum)

    @property
    def keeps_square(self) -> bool:
        """Whether its state has a running mean of the squared gradient."""
        return self.optimizer != "sgd"


class TrainSettings(OptimizerSettings):
    """How every node trains."""

    batch_size: Count = 32
    """Samples in a step. The last, short batch of a pass is kept."""
    rounds: Count = 20
    """Rounds to train for. In a round, every data node passes once over what it holds."""
    warmup_rounds: Whole = 0
    """First rounds, in which the learning rate rises in equal steps towards `lr`."""
    warmup_steps: Whole = 0
    """A model's first steps, in which it rises likewise; for a warm-up shorter than a round."""
    lr_schedule: Literal["constant", "cosine"] = "constant"
    """After any warm-up, `cosine` lowers the rate along half a cosine that ends with `rounds`."""
    lr_decay: Annotated[Share, Field(gt=0)] = 1.0
    """The factor by which the learning rate shrinks after each round that is no warm-up."""
    regression_loss: Literal["likelihood", "squared"] = "likelihood"
    """Predict a Gaussian's mean and variance, or only the mean, by half the squared error."""
    loss: UserCode | None = None
    """`file.py:function` of a batch's output and labels, in place of the task's own loss."""
    class_weights: Literal["balanced"] | dict[NodeName, Annotated[Number, Field(gt=0)]] | None = (
        None
    )
    """What a class's samples count for in the loss: `balanced`, or weights by name, else 1."""
    augment: Annotated[tuple[_Change, ...], ONE_OR_MORE] = ()
    """Random changes to each training batch, in order: `crop`, `flip` or `file.py:function`."""

    @property
    def may_not_fit(self) -> bool:
        """Whether only trying them on the data can show that these settings work."""
        return bool(self.loss or self.class_weights or self.augment)

    @model_validator(mode="after")
    def _warms_up_in_time(self) -> Self:
        if self.warmup_rounds >= self.rounds:
            raise InputError(
                f"found {self.warmup_rounds}, which leaves none of the {self.rounds} rounds at the "
                "full rate; it counts rounds, not steps, which is warmup_steps",
                ("warmup_rounds",),
            )
        if self.warmup_rounds and self.warmup_steps:
            raise InputError("cannot go with warmup_rounds; keep one of them", ("warmup_steps",))
        return self

    def lr_in(self, round: int) -> float:
        """The learning rate of `round`, counted from 1: that of torch's `LinearLR`, and then its
        `CosineAnnealingLR` and `ExponentialLR`, stepped after each round."""
        if round <= self.warmup_rounds:
            return self.lr * round / (self.warmup_rounds + 1)
        done, planned = round - self.warmup_rounds - 1, self.rounds - self.warmup_rounds
        lr = self.lr * self.lr_decay**done
        if self.lr_schedule == "cosine":
            # Nodes that wait for nobody work on past the last round, and then keep its rate.
            lr *= math.cos(math.pi / 2 * min(done, planned - 1) / planned) ** 2
        return lr

    def warmed(self, lr: float, steps_before: int) -> float:
        """A round's rate `lr`, for a model that has taken so many steps: torch's `LinearLR`."""
        return lr * min(1, (steps_before + 1) / (self.warmup_steps + 1))


class ScoringSettings(Settings):
    """How often the models are scored. Scoring takes no simulated time."""

    every_rounds: Count = 1
    """Score after every so many rounds, and after the last."""
    every_steps: Count | Literal["auto"] | None = None
    """Also score inside a round, for `inl`, `sl`, `local` and `raw`. `auto` scores often at first,
    and then ever less; it is the default with a `target`, unless rounds are skipped."""


class HostSettings(Settings):
    """What does the real arithmetic. Simulated time comes from `devices`, never from this."""

    device: Literal["cpu", "cuda"] = "cpu"
    """Where models are trained and scored; `--device` sets it."""
    precision: Literal["float32", "tf32", "bfloat16"] = "float32"
    """`tf32` lets a GPU round the factors of its products to 10 bits of mantissa, and `bfloat16`
    lets torch autocast to 7, which is slow on a CPU without instructions for it. Weights and
    messages keep their types."""

    def scored_rows(self, values: int) -> int:
        """How many samples of so many `values` are scored at a time, for a CPU's cache to hold."""
        return max(16, (2**17 if self.device == "cpu" else 2**22) // values)

    @field_validator("device", mode="before")
    @classmethod
    def _not_gpu(cls, value: Any) -> Any:
        if value == "gpu":  # to which the nearest spelling is cpu
            raise ValueError("found gpu; write cuda")
        return value

    @model_validator(mode="after")
    def _reduced_on_gpu(self) -> Self:
        if self.precision == "tf32" and self.device == "cpu":
            raise InputError("has no effect on the CPU; remove it, or use bfloat16", ("precision",))
        return self


def check_metric(metric: str, task: str, key: str) -> None:
    """Refuse a built-in metric, named under `key`, that `task` does not have."""
    scores = (*_SCORES_OF_TASK[task], "log_loss", "relevance_bits")
    if metric not in scores:
        raise InputError(f"this task has no {metric}; use {scores[0]} or log_loss", (key,))


class Target(Settings):
    """The score that counts as good enough."""

    metric: Annotated[Metric | UserCode, _word_or_code(Metric, "metric")] = "accuracy"
    """The column of `metrics` to watch, or `file.py:function` of the predictions and labels. Under
    a skewed partition the default is `local_accuracy`."""
    value: Number
    """The least value that is on target; where lower is better, the greatest."""
    lower_is_better: bool = False
    """For a function of yours: whether it gives an error, and not a score."""

    @model_validator(mode="after")
    def _suits_the_metric(self) -> Self:
        if self.metric in _SHARES and not 0 < self.value <= 1:
            raise InputError(f"found {self.value:g}, expected a share such as 0.8", ("value",))
        if self.lower_is_better and self.sign > 0:
            raise InputError(f"a higher {self.metric} is better; remove it", ("lower_is_better",))
        return self

    @property
    def column(self) -> str:
        """The column of `metrics` that holds the metric."""
        if isinstance(self.metric, Code):
            return "user_error" if self.lower_is_better else "user_score"
        return self.metric

    @property
    def own_metric(self) -> tuple[str, str] | None:
        """If the metric is the user's: its column, and what identifies its code."""
        return (self.column, self.metric.digest) if isinstance(self.metric, Code) else None

    @property
    def sign(self) -> int:
        """1 if a higher score is better, else -1."""
        return -1 if self.column in LOWER_IS_BETTER else 1

    def check(self, task: str) -> None:
        """Refuse a metric that `task` does not have."""
        if isinstance(self.metric, str):
            check_metric(self.metric, task, "metric")

    def crossing(self) -> Crossing:
        """Finds where one run reaches this target."""
        return Crossing(self.column, self.value, self.sign)
