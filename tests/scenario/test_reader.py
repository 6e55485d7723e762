import pytest
from hypothesis import given
from hypothesis import strategies as st

from netsim.errors import InputError
from netsim.scenario.reader import MAX_BYTES, read_file, read_text

CLEAN = "train:\n  lr: 1e-3\n  note: no\nlatency: 20 µs\nday: 2024-01-02\n"
MEANING = {"train": {"lr": 0.001, "note": "no"}, "latency": "20 µs", "day": "2024-01-02"}


def read(tmp_path, content):
    file = tmp_path / "s.yaml"
    file.write_bytes(content if isinstance(content, bytes) else content.encode())
    return read_file(file)


@pytest.mark.parametrize(
    "saved",
    [
        CLEAN.encode(),
        CLEAN.encode("utf-8-sig"),
        CLEAN.encode("utf-16"),
        CLEAN.replace("\n", "\r\n").encode("utf-8-sig"),
        CLEAN.replace("\n", "\r").encode(),
        CLEAN.replace("\n", "  \n").rstrip().encode(),
    ],
)
def test_a_file_as_editors_save_it_has_the_same_values_on_the_same_lines(tmp_path, saved):
    tree = read(tmp_path, saved)
    assert tree.plain() == MEANING
    assert tree.get("train", "note").place.endswith("s.yaml:3")


def test_merge_keys_yield_to_the_block_and_to_earlier_ones(tmp_path):
    tree = read(tmp_path, "a: &a {x: 1, y: 1}\nb: &b {y: 2, z: 2}\nc: {x: 3, <<: [*a, *b]}")
    assert tree.get("c").plain() == {"x": 3, "y": 1, "z": 2}


LAUGHS = "a0: &a0 [x, x]\n" + "".join(
    f"a{i}: &a{i} [{', '.join([f'*a{i - 1}'] * 9)}]\n" for i in range(1, 12)
)
DEEP_ALIASES = "a0: &a0 x\n" + "".join(f"a{i}: &a{i} [*a{i - 1}]\n" for i in range(1, 2000))


@pytest.mark.parametrize(
    ("content", "message"),
    [
        ("a: 1\nb: 2\na: 3", r"s.yaml:3: a: this key is given twice, first at .*s.yaml:1"),
        ("nodes: {5: a, '5': b}", "given twice"),
        ("a:\n\tb: 1", "s.yaml:2: .*found a tab"),
        ("a: [1, 2\nb: 3\n", "s.yaml:2: is not valid YAML.*begins on line 1"),
        ("a: 1\n---\nb: 2", "single document"),
        ("a: *nowhere", "undefined alias"),
        ("a: 20 µs".encode("latin-1"), "save it as UTF-8"),
        ("a: !!int many", "s.yaml:1: cannot read 'many' as int"),
        ("? [a]\n: 1", "where a key should be"),
        ("a: &a [*a]", "alias holds itself"),
        pytest.param("a: " + "[" * 600, "levels deep", id="deep"),
        pytest.param(DEEP_ALIASES, "levels deep", id="deep aliases"),
        pytest.param(LAUGHS, "aliases expand to over", id="alias expansion"),
        pytest.param("#" * (MAX_BYTES + 1), "the limit for a scenario", id="large"),
    ],
)
def test_a_refusal_names_the_cause(tmp_path, content, message):
    with pytest.raises(InputError, match=message):
        read(tmp_path, content)


def test_tags_build_no_objects(tmp_path):
    with pytest.raises(InputError, match="plain data"):
        read(tmp_path, f"a: !!python/object/apply:os.mkdir ['{tmp_path}/made']")
    assert not (tmp_path / "made").exists()


PIECES = [*"[]{}:,-?&*!|>%#'\"\\\n\t =<.", "a", "1", "0x", "_", "1e", "<<", "!!int", "!!float"]


@given(st.lists(st.sampled_from(PIECES), max_size=12).map("".join))
def test_any_text_is_read_or_refused_with_its_place(text):
    try:
        assert read_text(text, "here").place == "here"
    except InputError as error:
        assert error.place == "here"
