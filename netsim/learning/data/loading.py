"""From the `data` block to the data set that it names."""

from pathlib import Path

from netsim.errors import InputError
from netsim.learning.data.settings import DataSettings
from netsim.learning.data.sources import Synthetic, named
from netsim.learning.data.sources.arrays import call, from_function
from netsim.learning.data.sources.dataset import Dataset
from netsim.learning.data.sources.texts import tokenized
from netsim.usercode import Code


def load(settings: DataSettings, nodes: int, seed: int) -> Dataset:
    """The data set that `settings` names, with any texts as token ids."""
    dataset = _from_source(settings, nodes, seed)
    if dataset.texts is not None:
        dataset = tokenized(dataset, settings.any_tokenizer, settings.max_tokens)
    has_texts = dataset.tokens and dataset.tokens.encode
    for key in ("pad_id",) if has_texts else ("tokenizer", "max_tokens"):
        if getattr(settings, key) is not None:
            what = "texts, which the tokenizer pads" if has_texts else "not texts"
            raise InputError(f"has no effect, since the samples are {what}", ("data", key))
    return dataset


def _from_source(settings: DataSettings, nodes: int, seed: int) -> Dataset:
    source = settings.source
    if isinstance(source, Synthetic):
        return source.make(nodes, seed)
    if isinstance(source, Code) and not hasattr(call(source), "columns"):
        settings.refuse_table_keys("data")
        return from_function(source, settings.for_arrays)
    if source == "digits":
        return named.digits(settings.for_arrays)
    # The readers of files are slow to import.
    from netsim.learning.data.sources import files

    if isinstance(source, Code):
        return files.from_frame(call(source), source.name, settings)
    if isinstance(source, Path):
        return files.read(source, settings)
    folder = named.local_folder(source) or named.download(source)
    if (label := named.PUBLISHED[source].label) != "label" and not settings.label:
        settings = settings.model_copy(update={"label": (label,)})
    return files.read(folder, settings)
