"""The generated image sample: random words in four typeface families and four styles."""

from pathlib import Path
from string import ascii_lowercase

import numpy as np
from PIL import Image, ImageDraw, ImageFilter, ImageFont

SIDE = 160
STYLES = ("regular", "bold", "italic", "bold_italic")
# The fonts come with matplotlib. Each file's name is the family's stem plus the style's ending.
FAMILIES = {
    "sans": ("DejaVuSans", ("", "-Bold", "-Oblique", "-BoldOblique")),
    "mono": ("DejaVuSansMono", ("", "-Bold", "-Oblique", "-BoldOblique")),
    "serif": ("DejaVuSerif", ("", "-Bold", "-Italic", "-BoldItalic")),
    "stix": ("STIXGeneral", ("", "Bol", "Italic", "BolIta")),
}


def generate_glyphs(folder: Path, per_pair: int) -> None:
    import matplotlib

    fonts = Path(matplotlib.get_data_path(), "fonts", "ttf")
    rng = np.random.default_rng(0)
    for family, (stem, endings) in FAMILIES.items():
        for style, ending in zip(STYLES, endings, strict=True):
            (folder / family / style).mkdir(parents=True)
            for number in range(per_pair):
                image = _draw(fonts / f"{stem}{ending}.ttf", rng)
                image.save(folder / family / style / f"{number:03}.png", compress_level=1)


def _draw(font_file: Path, rng: np.random.Generator) -> Image.Image:
    paper, ink = (tuple(rng.integers(low, low + 60) + rng.integers(0, 20, 3)) for low in (175, 0))
    image = Image.new("RGB", (SIDE, SIDE), paper)
    words = ["".join(rng.choice(list(ascii_lowercase), 5)).capitalize() for _ in range(3)]
    font = ImageFont.truetype(font_file, int(rng.integers(36, 48)))
    middle = tuple(SIDE / 2 + rng.uniform(-8, 8, 2))
    ImageDraw.Draw(image).multiline_text(middle, "\n".join(words), ink, font, anchor="mm")
    image = image.rotate(rng.uniform(-6, 6), Image.Resampling.BICUBIC, fillcolor=paper)
    image = image.filter(ImageFilter.GaussianBlur(rng.uniform(0, 0.8)))
    noisy = np.asarray(image) + rng.normal(0, rng.uniform(0, 5), (SIDE, SIDE, 1))
    return Image.fromarray(noisy.clip(0, 255).astype(np.uint8))
