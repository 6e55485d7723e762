import numpy as np
import pytest
from PIL import Image

from netsim.learning.data import DataSettings
from netsim.settings import fingerprint
from netsim.study.study import Study
from tests.learning.data.helpers import load, make, random_images, refusal
from tests.support import wired

IMAGES = random_images(12, 8, 10, 3)
MEAN, STD = np.array([[0.485, 0.456, 0.406], [0.229, 0.224, 0.225]])[..., None, None]


def save(folder, images=IMAGES, classes=("cat", "dog")):
    for at, pixels in enumerate(images):
        path = folder / classes[at * len(classes) // len(images)] / f"{at:02}.PNG"
        path.parent.mkdir(parents=True, exist_ok=True)
        Image.fromarray(pixels).save(path)
    return folder


def test_a_folder_is_a_class_and_clutter_is_left_out(tmp_path):
    save(tmp_path / "unpacked", classes=("bus", "train"))
    for name in ("unpacked/bus/Thumbs.db", "unpacked/bus/._00.PNG", "unpacked/bus/notes.txt"):
        (tmp_path / name).write_text("no image")
    views, dataset = load(source=tmp_path)
    assert np.array_equal(views[0], IMAGES.transpose(0, 3, 1, 2))
    assert dataset.labels.tolist() == ["bus"] * 6 + ["train"] * 6
    assert dataset.notes == ("left out 1 file of unpacked: unpacked/bus/notes.txt",)


def test_split_folders_are_kept_and_unlabelled_test_images_passed_over(tmp_path):
    save(tmp_path / "Train", classes=("2", "10"))
    save(tmp_path / "val", IMAGES[:4], ("2", "10"))
    save(tmp_path, IMAGES[:3], ("test",))
    data = make(2, source=tmp_path)
    assert (len(data.train), len(data.test), data.inputs.classes) == (12, 4, (2, 10))
    assert "left out 3 files" in data.notes[0]


def test_images_of_any_size_are_resized_and_normalized_for_a_pretrained_net(tmp_path):
    wide, grey = np.zeros((6, 18, 3), np.uint8), np.full((9, 5), 51, np.uint8)
    wide[:, 4:14] = (255, 0, 102)
    save(tmp_path, [wide] * 5 + [grey] * 5)
    assert "data.resize" in refusal(source=tmp_path).message
    data = make(2, source=tmp_path, resize=4, standardize="imagenet")
    colours = np.array([[1, 0, 0.4], [0.2] * 3])[data.train.labels][..., None, None]
    expected = np.broadcast_to((colours - MEAN) / STD, (8, 3, 4, 4))
    np.testing.assert_allclose(data.train.views[0], expected, atol=1e-6)


def test_resizing_is_pillows_and_scales_of_1_and_255_are_normalized_alike():
    def first(images):
        arrays = (images, [0, 1] * 6), (images[:2], [0, 1])
        data = make(2, source=lambda: arrays, resize=[4, 5], standardize="imagenet")
        return data.test.views[0][data.test.labels == 0][0]

    halved = Image.fromarray(IMAGES[0]).resize((5, 4), Image.Resampling.BILINEAR)
    expected = (np.asarray(halved).transpose(2, 0, 1) / 255 - MEAN) / STD
    np.testing.assert_allclose(first(IMAGES), expected, atol=1e-6)
    np.testing.assert_allclose(first(IMAGES / 255), expected, atol=0.02)
    error = refusal(source=lambda: (IMAGES - 100.0, [0, 1] * 6), standardize="imagenet")
    assert "normalized already" in error.message


def test_grey_images_get_the_three_channels_of_a_pretrained_net_for_nothing():
    data = make(standardize="imagenet")
    assert data.train.views[0].shape[1:] == (3, 8, 8) and data.native_bits == (8 * 64,)


def test_a_photograph_is_turned_upright(tmp_path):
    exif = Image.Exif()
    exif[0x0112] = 3  # upside down
    Image.fromarray(IMAGES[0, ::-1, ::-1]).save(save(tmp_path) / "cat" / "00.PNG", exif=exif)
    assert np.array_equal(load(source=tmp_path)[0][0][0], IMAGES[0].transpose(2, 0, 1))


@pytest.mark.parametrize("content", [b"", b"\x89PNG\r\n\x1a\n and no more"])
def test_a_damaged_image_is_named(content, tmp_path):
    (save(tmp_path) / "dog" / "07.PNG").write_bytes(content)
    assert "07.PNG: the image is damaged" in refusal(source=tmp_path).message


def test_an_edit_in_a_large_folder_is_seen_by_the_next_study(tmp_path):
    folder = save(tmp_path / "photos", [IMAGES[0]] * 210)
    scenario = {"data": {"source": folder}, "network": wired(), "schemes": ["fl"]}

    def identity():
        Study(scenario, tmp_path / "out")
        return fingerprint(DataSettings(source=folder))

    before = identity()
    Image.fromarray(IMAGES[1]).save(folder / "cat" / "00.PNG")
    assert identity() != before
