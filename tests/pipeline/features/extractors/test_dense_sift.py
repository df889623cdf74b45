import numpy as np
import pytest
from PIL import Image

from pipeline import FeatureExtractor


def draw(path, *strokes, size=100, ink="black", paper="white", mode="RGB"):
    """Save a picture of rectangles, given on a scale of 100."""
    image = Image.new(mode, (size, size), paper)
    for stroke in strokes:
        image.paste(ink, [value * size // 100 for value in stroke])
    image.save(path)
    return path


def descriptors(*paths, **options):
    """Return an array of shape (pictures, cells, 16 spatial bins, 8 directions)."""
    rows = FeatureExtractor("dense_sift", options).transform(list(paths))
    return rows.reshape(len(paths), -1, 16, 8)


def test_each_cell_describes_the_strokes_inside_it(here):
    top_right = draw(here / "a.png", (72, 10, 78, 30))
    bottom_left = draw(here / "b.png", (10, 72, 30, 78))
    upright, flat = descriptors(top_right, bottom_left)
    assert upright.size == 512
    np.testing.assert_allclose(np.linalg.norm(upright, axis=(1, 2)), [0, 1, 0, 0], atol=0.01)
    np.testing.assert_allclose(np.linalg.norm(flat, axis=(1, 2)), [0, 0, 1, 0], atol=0.01)
    # An upright stroke has horizontal gradients (directions 0 and 4), a flat one vertical ones.
    assert set(upright[1].sum(axis=0).argsort()[-2:]) == {0, 4}
    assert set(flat[2].sum(axis=0).argsort()[-2:]) == {2, 6}


def test_ink_paper_and_resolution_do_not_matter(here):
    strokes = (20, 10, 30, 90), (10, 60, 90, 70)
    plain, faded, transparent, large = descriptors(
        draw(here / "a.png", *strokes),
        draw(here / "b.gif", *strokes, ink="saddlebrown", paper="wheat"),
        draw(here / "c.png", *strokes, paper=(0, 0, 0, 0), mode="RGBA"),
        draw(here / "d.png", *strokes, size=400),
    )
    np.testing.assert_array_equal(faded, plain)
    np.testing.assert_array_equal(transparent, plain)
    np.testing.assert_array_equal(large, plain)


def test_a_blank_page_is_all_zeros_and_the_grid_sets_the_width(here):
    (blank,) = descriptors(draw(here / "a.png"), grid=3)
    assert blank.shape == (9, 16, 8)
    assert not blank.any()


def test_reference_values(here):
    """If these change, raise `DenseSift.version`."""
    (found,) = descriptors(draw(here / "a.png", (20, 10, 30, 90), (10, 60, 90, 70)))
    assert found.sum(axis=(1, 2)) == pytest.approx([3.943, 1.928, 5.855, 4.141], abs=0.03)
