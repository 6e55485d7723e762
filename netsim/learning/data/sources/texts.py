"""Texts, and the tokenizers that turn them into rows of ids."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from functools import cache
from pathlib import Path
from typing import Annotated, Any

import numpy as np
from pydantic import PlainSerializer, PlainValidator, SerializationInfo, ValidationInfo

from netsim.errors import InputError, count
from netsim.learning.data import tokens
from netsim.learning.data.sources.dataset import Dataset
from netsim.mapped import Array
from netsim.settings import content_digest, hashing, locate
from netsim.usercode import Code, is_code, read_code

KEY = ("data", "tokenizer")
TokenizerName = str | Path | Code
_USUAL_MOST_TOKENS = 512
_RUNNING_TEXT_TOKENS = 128
_TEXTS_A_CALL = 1024


def _read_tokenizer(value: Any, info: ValidationInfo) -> TokenizerName:
    if is_code(value):
        return read_code(value, info)
    if not isinstance(value, str | Path) or not str(value).strip():
        raise ValueError(f"found {value!r}, expected bytes, a name, a folder or file.py:function")
    folder = locate(value, info)
    return folder if folder.is_dir() else str(value)


def _write_tokenizer(name: TokenizerName, info: SerializationInfo) -> str:
    if isinstance(name, str) or not hashing(info):
        return str(name)
    return name.digest if isinstance(name, Code) else content_digest(name)


TokenizerSetting = Annotated[
    TokenizerName,
    PlainValidator(_read_tokenizer, json_schema_input_type=str),
    PlainSerializer(_write_tokenizer, when_used="json"),
]


@dataclass(frozen=True)
class Tokenizer:
    """What netsim needs of a tokenizer."""

    split: Callable[[np.ndarray, int | None], list[Any]]
    """From (samples, one text or a pair) and the most tokens to each sample's ids. With no most,
    the text runs on, and gets no special tokens."""
    pad_id: int = 0
    vocabulary: int = 0
    """0 if only the ids show it."""
    most_tokens: int = _USUAL_MOST_TOKENS
    separator_of_pairs: Callable[[], int | None] = lambda: None


def tokenized(dataset: Dataset, name: TokenizerName | None, most: int | None) -> Dataset:
    """`dataset`, which has texts, with their ids as its one view. Rows hold at `most` so many."""
    if name is None:
        raise InputError(
            "is missing, and the samples are texts; name a tokenizer of transformers, such as "
            "distilbert-base-uncased, or write bytes",
            KEY,
        )
    tokenizer, texts, notes = _load(name), dataset.texts, dataset.notes
    assert texts is not None
    most = most or tokenizer.most_tokens
    # Asking for one token more shows which texts are too long.
    sequences = tokenizer.split(texts, most + 1)
    if too_long := [at for at, sequence in enumerate(sequences) if len(sequence) > most]:
        for at, sequence in zip(too_long, tokenizer.split(texts[too_long], most), strict=True):
            sequences[at] = sequence
        cut = f"{len(too_long):,} of the {count(len(texts), 'text')}"
        notes += (f"{cut} are cut off at {most:,} tokens (data.max_tokens)",)
    if not all(map(len, sequences)):
        empty = texts[[len(sequence) for sequence in sequences].index(0), 0]
        raise InputError(f"makes no token of the text {empty!r}; remove that sample", KEY)
    return _with_rows(replace(dataset, notes=notes), sequences, tokenizer)


def running_text(parts: Sequence[str], name: TokenizerName | None, most: int | None) -> Dataset:
    """A training text and perhaps a test text, cut into rows of `most` tokens."""
    tokenizer, most = _load(name or "bytes"), most or _RUNNING_TEXT_TOKENS
    runs = tokenizer.split(np.array(parts, object)[:, None], None)
    cut = [[run[at : at + most] for at in range(0, len(run) - 1, most)] for run in runs]
    if not all(cut):
        raise InputError("the text has fewer than two tokens", ("data", "source"))
    sequences = [sequence for part in cut for sequence in part]
    dataset = Dataset(np.zeros(len(sequences)), [], len(cut[0]) if len(cut) > 1 else None)
    return _with_rows(dataset, sequences, tokenizer)


def _with_rows(dataset: Dataset, sequences: list[Any], tokenizer: Tokenizer) -> Dataset:
    ids, mask = tokens.padded(sequences, tokenizer.pad_id)
    vocabulary = tokens.vocabulary_of(ids, None, "the tokenizer should give ids")
    rows: Array
    rows, pad_id = tokens.with_mask(ids, mask, tokenizer.pad_id)
    length, are_pairs = ids.shape[1], dataset.texts is not None and dataset.texts.shape[1] > 1
    separator_id = tokenizer.separator_of_pairs() if are_pairs else None

    def encode(texts: Sequence[Any]) -> np.ndarray:
        found = tokenizer.split(np.array(texts, object).reshape(len(texts), -1), length)
        return tokens.carrying(*tokens.padded(found, tokenizer.pad_id, length), pad_id)

    known = tokens.Tokens(pad_id, max(vocabulary, tokenizer.vocabulary), encode, separator_id)
    return replace(dataset, views=[rows], texts=None, tokens=known)


def _load(name: TokenizerName) -> Tokenizer:
    if name == "bytes":
        return Tokenizer(_text_by_text(lambda text: list(text.encode())), 256, 257)
    if isinstance(name, Code):
        return Tokenizer(_text_by_text(name.load()))
    return _of_transformers(str(name), content_digest(name) if isinstance(name, Path) else "")


def _text_by_text(split: Callable[[str], Any]) -> Callable[[np.ndarray, int | None], list[Any]]:
    def one(text: str) -> np.ndarray:
        try:
            return np.fromiter(split(text), np.int64)
        except Exception as error:
            fault = f"{type(error).__name__}: {error}"
            raise InputError(f"gives no list of ids for {text[:40]!r} ({fault})", KEY) from error

    return lambda texts, most: [one("\n".join(sample))[:most] for sample in texts]


@cache
def _of_transformers(name: str, _version: str) -> Tokenizer:
    try:
        from transformers import AutoTokenizer
    except ImportError:
        raise InputError("needs a further package: pip install transformers", KEY) from None
    try:
        loaded: Any = AutoTokenizer.from_pretrained(name, trust_remote_code=False)
    # Its errors come from several transports and readers, and have no narrower base in common.
    except Exception as error:
        fault = str(error).strip().partition("\n")[0]
        raise InputError(f"cannot load the tokenizer {name!r}: {fault}", KEY) from error
    if len(loaded) <= len(loaded.all_special_ids):
        raise InputError(f"{name!r} has no vocabulary; name a tokenizer", KEY)

    def split(texts: np.ndarray, most: int | None) -> list[Any]:
        cutting = (
            {"truncation": True, "max_length": most} if most else {"add_special_tokens": False}
        )
        return [
            np.array(ids, np.int64)
            for at in range(0, len(texts), _TEXTS_A_CALL)
            for ids in loaded(*texts[at : at + _TEXTS_A_CALL].T.tolist(), verbose=False, **cutting)[
                "input_ids"
            ]
        ]

    def separator_of_pairs() -> int | None:
        pair = loaded("a b", "c d", return_tensors="np")
        ids, what = pair["input_ids"], f"the token types of {name!r}"
        return tokens.separator_of(ids, ids >= 0, pair.get("token_type_ids", 0 * ids), what)

    # Models of the GPT kind have no token for padding, and are padded with their last.
    pad_id = next((at for at in (loaded.pad_token_id, loaded.eos_token_id) if at is not None), 0)
    most_tokens = min(loaded.model_max_length, _USUAL_MOST_TOKENS)
    return Tokenizer(split, pad_id, len(loaded), most_tokens, separator_of_pairs)
