import numpy as np
import pandas as pd
import pytest

from netsim.learning.data import DataSettings, prepare
from netsim.learning.data.tokens import IGNORED, unpad
from tests.learning.data.helpers import load, make, refusal

TEXTS = ['good, "very" good', "bad", "NA", "naïve\nbad film", "# good film"] * 4
LABELS = [1, 0, 0, 0, 1] * 4
WORDS = ["[PAD]", "[UNK]", "[CLS]", "[SEP]", "[MASK]", "good", "bad", "film"]


def sequences(**block):
    views, dataset = load(**block)
    ids, mask = unpad(views[0], dataset.tokens.pad_id)
    return [row[real].tolist() for row, real in zip(ids, mask, strict=True)]


def texts(**block):
    return [bytes(row).decode() for row in sequences(tokenizer="bytes", **block)]


@pytest.mark.parametrize("name", ["a.csv", "a.tsv", "a.parquet", "a.jsonl"])
def test_texts_reach_the_tokenizer_as_they_were_saved(name, tmp_path):
    table, path = pd.DataFrame({"review": TEXTS, "id": range(20), "label": LABELS}), tmp_path / name
    if name == "a.parquet":
        table.to_parquet(path)
    elif name == "a.jsonl":
        table.to_json(path, orient="records", lines=True)
    else:
        table.to_csv(path, index=False, sep="," if name == "a.csv" else "\t")
    assert texts(source=path) == TEXTS


def test_quotation_marks_in_a_corpus_that_quotes_no_cell_are_text(tmp_path):
    lines = ['"so long', 'she said "no"', '"Jaws" bites', "plain"] * 3
    rows = [f"{line}\t{at % 2}\n" for at, line in enumerate(lines)]
    (tmp_path / "a.tsv").write_text("sentence\tlabel\n" + "".join(rows))
    assert texts(source=tmp_path / "a.tsv") == lines


def test_long_texts_are_cut_off_with_a_note():
    block = {"source": lambda: (TEXTS, LABELS), "max_tokens": 5}
    assert texts(**block)[:2] == ["good,", "bad"]
    data = make(2, **block, tokenizer="bytes")
    assert "12 of the 20 texts are cut off at 5 tokens" in data.notes[0]
    assert data.train.views[0].dtype == np.int64
    assert data.inputs.views(["ab"])[0].tolist() == [[97, 98, 256, 256, 256]]


def test_a_tokenizer_of_transformers_gives_its_own_ids_and_masks(tmp_path):
    transformers = pytest.importorskip("transformers")
    tokenizer = transformers.BertTokenizer(vocab={word: at for at, word in enumerate(WORDS)})
    tokenizer.save_pretrained(tmp_path)
    table = pd.DataFrame({"a": TEXTS, "b": TEXTS[::-1], "label": LABELS})
    for columns in (["a"], ["a", "b"]):
        views, dataset = load(source=lambda: table, text=columns, tokenizer=tmp_path, max_tokens=7)
        given = (table[name].tolist() for name in columns)
        expected = tokenizer(*given, padding=True, truncation=True, max_length=7)
        ids, mask = unpad(views[0], dataset.tokens.pad_id)
        assert ids.tolist() == expected["input_ids"] and mask.tolist() == expected["attention_mask"]


def test_the_models_tokenizer_is_only_a_default():
    of_texts = DataSettings(source=lambda: (TEXTS, LABELS)).for_model("bytes")
    assert prepare(of_texts, 2, 0).pad_id == 256
    assert prepare(DataSettings().for_model("bytes"), 2, 0).tokens is None


@pytest.mark.parametrize("pad", [0, 7, None], ids=["reserved", "also a token", "anything"])
def test_a_mask_in_the_file_is_kept_whatever_lies_under_it(pad, tmp_path):
    rng = np.random.default_rng(0)
    ids, mask = rng.integers(1, 9, (20, 6)), rng.random((20, 6)) < 0.7
    ids = ids if pad is None else np.where(mask, ids, pad)
    np.savez(tmp_path / "a.npz", input_ids=ids, attention_mask=mask, labels=LABELS)
    views, dataset = load(source=tmp_path / "a.npz")
    found = unpad(views[0], dataset.tokens.pad_id)
    assert np.array_equal(found[0], ids) and np.array_equal(found[1], mask)


def test_sequences_of_several_lengths_are_padded(tmp_path):
    rows = [[3, 0, 2], [1], [0, 0]] * 4
    assert sequences(source=lambda: (rows, LABELS[:12])) == rows
    pd.DataFrame({"input_ids": rows, "label": LABELS[:12]}).to_parquet(tmp_path / "a.parquet")
    assert sequences(source=tmp_path / "a.parquet") == rows


def test_the_label_of_each_token_is_the_next_unless_that_is_padding():
    rows = np.array([[5, 6, 7, 0], [5, 0, 0, 0]] * 5)
    data = make(2, source=lambda: rows, task="next-token", pad_id=0)
    pairs = zip(data.train.views[0].tolist(), data.train.labels.tolist(), strict=True)
    expected = {((5, 6, 7), (6, 7, IGNORED)), ((5, 0, 0), (IGNORED,) * 3)}
    assert {(tuple(x), tuple(y)) for x, y in pairs} == expected and data.classes == 8


def test_running_text_is_cut_into_rows(tmp_path):
    (tmp_path / "a.txt").write_text("one, two\nthree")
    found = texts(source=tmp_path / "a.txt", task="next-token", max_tokens=6)
    assert found == ["one, t", "wo\nthr", "ee"]


@pytest.mark.parametrize(
    ("block", "key"),
    [
        ({}, "tokenizer"),
        ({"tokenizer": "bytes", "standardize": True}, "standardize"),
        ({"tokenizer": "bytes", "views": "noisy"}, "views"),
        ({"tokenizer": "bytes", "pad_id": 0}, "pad_id"),
        ({"tokenizer": lambda text: text.split()}, "tokenizer"),
        ({"tokenizer": "bytes", "source": "digits"}, "tokenizer"),
        ({"source": lambda: (np.full((20, 3), 0.5), LABELS), "pad_id": 0}, "source"),
    ],
)
def test_what_would_spoil_the_ids_is_refused(block, key):
    assert refusal(**{"source": lambda: (TEXTS, LABELS)} | block).key == ("data", key)
