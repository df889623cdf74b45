"""The one reader of images: it gives the RGB picture that a viewer would show."""

from functools import lru_cache
from io import BytesIO
from pathlib import Path
from typing import Any

import numpy as np
from PIL import Image, ImageCms, ImageOps, UnidentifiedImageError

from pipeline.errors import UnusableFileError
from pipeline.readers.media import CAMERA_RAW

MAX_PIXELS = 250_000_000
FORMATS = ("JPEG", "PNG", "GIF", "BMP", "TIFF", "WEBP", "PPM", "AVIF")

# Pillow's own limit is below what phones take, and can only be raised globally.
if Image.MAX_IMAGE_PIXELS is not None:
    Image.MAX_IMAGE_PIXELS = max(Image.MAX_IMAGE_PIXELS, MAX_PIXELS)


def read_image(
    path: Path, needed_side: int | None = None, swap_red_blue: bool = False
) -> Image.Image:
    """A large JPEG is decoded at reduced size, keeping both sides at twice `needed_side`."""
    if path.suffix.lower() in CAMERA_RAW:
        # Many are TIFF files, of which Pillow would read the thumbnail.
        raise UnusableFileError("camera raw file")
    too_large = f"more than {MAX_PIXELS:,} pixels; scale it down"
    try:
        with Image.open(path, formats=FORMATS) as image:
            if image.width * image.height > MAX_PIXELS:
                raise UnusableFileError(too_large)
            if needed_side:
                image.draft(None, (2 * needed_side, 2 * needed_side))
            image.load()
            ImageOps.exif_transpose(image, in_place=True)
            picture = _as_shown(image)
    except Image.DecompressionBombError:
        raise UnusableFileError(too_large) from None
    except UnidentifiedImageError:
        cause = "not an image, whatever its name says" if path.stat().st_size else "empty file"
        raise UnusableFileError(cause) from None
    except (OSError, SyntaxError, ValueError, EOFError, TypeError) as error:
        raise UnusableFileError(f"damaged image: {error}") from None
    return Image.merge("RGB", picture.split()[::-1]) if swap_red_blue else picture


def _as_shown(image: Image.Image) -> Image.Image:
    profile = image.info.get("icc_profile")
    if image.mode.startswith(("I", "F")):
        image = _to_eight_bits(image)
    alpha = None
    if image.has_transparency_data:
        image = image.convert("RGBA")
        alpha = image.getchannel("A")
    if image.mode != "CMYK":
        image = image.convert("RGB")
    if profile and (transform := _to_srgb(profile, image.mode)):
        image = transform.apply(image)
    elif image.mode != "RGB":
        image = image.convert("RGB")
    if alpha is None:
        return image
    return Image.composite(image, Image.new("RGB", image.size, "white"), alpha)


def _to_eight_bits(image: Image.Image) -> Image.Image:
    """16-bit values span their full range. Floats and 32-bit values have none, so one is chosen."""
    values = np.nan_to_num(np.asarray(image, dtype=np.float32), posinf=0, neginf=0)
    low, high = min(float(values.min()), 0), float(values.max())
    white = max(high, 1 if image.mode == "F" else 65535 if low == 0 else 1)
    grey = Image.fromarray(np.rint((values - low) * (255 / (white - low))).astype(np.uint8))
    if isinstance(transparent := image.info.get("transparency"), int):
        grey.putalpha(Image.fromarray(values != transparent))
    return grey


@lru_cache(maxsize=16)
def _to_srgb(profile: bytes, mode: str) -> Any:
    """None for sRGB itself and, as in a viewer, for a profile that is damaged or does not fit."""
    try:
        embedded = ImageCms.ImageCmsProfile(BytesIO(profile))
        if "sRGB" in ImageCms.getProfileDescription(embedded):
            return None
        srgb = ImageCms.createProfile("sRGB")
        # Without its one-pixel cache, a transform can serve several threads.
        return ImageCms.buildTransform(embedded, srgb, mode, "RGB", flags=ImageCms.Flags.NOCACHE)
    except (OSError, ImageCms.PyCMSError):
        return None
