import struct
import zlib

import numpy as np
import pytest
from PIL import Image, ImageCms

from pipeline.errors import UnusableFileError
from pipeline.readers.images import read_image
from pipeline.readers.media import IMAGE_SUFFIXES, find_items
from tests.support import picture


def saved_and_read(image, path, **options):
    image.save(path, **options)
    result = read_image(path)
    assert result.mode == "RGB"
    return np.asarray(result).astype(int)


@pytest.mark.parametrize(
    ("mode", "suffix"),
    [
        *(("RGB", suffix) for suffix in ("png", "jpg", "bmp", "tif", "webp")),
        *(("L", "png"), ("L", "jpg"), ("LA", "png"), ("1", "png"), ("P", "gif"), ("P", "png")),
        *(("CMYK", "jpg"), ("CMYK", "tif"), ("RGBA", "png"), ("RGBA", "webp")),
    ],
)
def test_modes_and_formats_give_the_picture_shown(tmp_path, mode, suffix):
    image = picture().convert(mode)
    read = (
        saved_and_read(image, tmp_path / f"a.{suffix}", quality=95)
        if suffix != "tif"
        else saved_and_read(image, tmp_path / "a.tif")
    )
    assert np.abs(read - np.asarray(image.convert("RGB"))).mean() < 4


@pytest.mark.parametrize("name", ["ink.png", "ink.gif", "ink.webp"])
def test_ink_on_a_transparent_ground_is_put_on_white(tmp_path, name):
    image = Image.new("RGBA", (16, 16), (0, 0, 0, 0))
    image.paste((0, 0, 0, 255), (4, 4, 12, 12))
    read = saved_and_read(image, tmp_path / name, lossless=True)
    assert read[0, 0].tolist() == [255, 255, 255]
    assert read[8, 8].tolist() == [0, 0, 0]


@pytest.mark.parametrize("name", ["deep.png", "deep.tif"])
def test_sixteen_bit_grey_is_rescaled(tmp_path, name):
    image = Image.fromarray(np.array([[0, 257 * 100, 65535]], np.uint16))
    assert saved_and_read(image, tmp_path / name)[0, :, 0].tolist() == [0, 100, 255]


def test_float_grey_runs_from_zero_to_one(tmp_path):
    image = Image.fromarray(np.array([[0, 0.2, 1]], np.float32))
    assert saved_and_read(image, tmp_path / "a.tif")[0, :, 0].tolist() == [0, 51, 255]


@pytest.mark.parametrize("name", ["a.jpg", "a.png", "a.tif"])
def test_exif_orientation_is_applied(tmp_path, name):
    exif = Image.Exif()
    exif[0x0112] = 6
    read = saved_and_read(
        picture().transpose(Image.Transpose.ROTATE_90), tmp_path / name, exif=exif
    )
    assert np.abs(read - np.asarray(picture())).mean() < 6


def test_a_colour_profile_is_applied(tmp_path):
    profile = ImageCms.ImageCmsProfile(ImageCms.createProfile("sRGB")).tobytes()
    # Exchanging the red and blue primaries makes stored red show as blue.
    swapped = profile.replace(b"rXYZ", b"tmp!").replace(b"bXYZ", b"rXYZ").replace(b"tmp!", b"bXYZ")
    swapped = swapped.replace("sRGB".encode("utf-16-be"), "swap".encode("utf-16-be"))
    read = saved_and_read(Image.new("RGB", (2, 2), "red"), tmp_path / "a.png", icc_profile=swapped)
    assert np.abs(read[0, 0] - [0, 0, 255]).max() <= 2


def test_red_and_blue_can_be_swapped(tmp_path):
    Image.new("RGB", (2, 2), (1, 2, 3)).save(tmp_path / "a.png")
    assert read_image(tmp_path / "a.png", swap_red_blue=True).getpixel((0, 0)) == (3, 2, 1)


@pytest.mark.parametrize(
    ("damage", "reason"),
    [
        (lambda whole: whole[: len(whole) // 2], "truncated"),
        (lambda whole: b"", "empty"),
        (lambda whole: b"<html>Not found</html>", "not an image"),
    ],
)
def test_a_bad_file_has_a_reason(tmp_path, damage, reason):
    path = tmp_path / "a.jpg"
    picture(size=(400, 400)).save(path)
    path.write_bytes(damage(path.read_bytes()))
    with pytest.raises(UnusableFileError, match=reason):
        read_image(path)


@pytest.mark.filterwarnings("ignore::PIL.Image.DecompressionBombWarning")
@pytest.mark.parametrize("side", [16_000, 60_000])
def test_too_many_pixels_are_refused_from_the_header(tmp_path, side):
    path = tmp_path / "huge.png"
    picture().save(path)
    whole = path.read_bytes()
    header = b"IHDR" + struct.pack(">II", side, side) + whole[24:29]
    path.write_bytes(whole[:12] + header + struct.pack(">I", zlib.crc32(header)) + whole[33:])
    with pytest.raises(UnusableFileError, match="250,000,000 pixels"):
        read_image(path)


def test_a_large_jpeg_is_decoded_at_reduced_size(tmp_path):
    picture(size=(2000, 1000)).save(tmp_path / "a.jpg")
    assert read_image(tmp_path / "a.jpg", 224).size == (1000, 500)


def test_items_are_told_from_clutter_and_from_each_other(tmp_path):
    wanted = ["a/1.jpg", "a/1.png", "b/1.jpg", "c.JPG", 'it\'s "$HOME" 楷书.png']
    for name in [*wanted, "._a.jpg", ".DS_Store", "__MACOSX/a/1.jpg", "Thumbs.db", "notes.txt"]:
        (tmp_path / name).parent.mkdir(parents=True, exist_ok=True)
        (tmp_path / name).touch()
    (tmp_path / "a/loop").symlink_to(tmp_path)
    assert list(find_items(tmp_path, IMAGE_SUFFIXES)) == wanted


def test_a_raw_files_thumbnail_is_not_taken_for_the_picture(tmp_path):
    picture().save(tmp_path / "a.DNG", "TIFF")
    picture().save(tmp_path / "b.pnm")
    assert list(find_items(tmp_path, IMAGE_SUFFIXES)) == ["a.DNG", "b.pnm"]
    assert read_image(tmp_path / "b.pnm").size == picture().size
    with pytest.raises(UnusableFileError, match="camera raw"):
        read_image(tmp_path / "a.DNG")
