"""The review page, driven in a real browser."""

import csv
import os
import shutil

import numpy as np
import pytest

from pipeline.formats.spreadsheet import as_text
from pipeline.review import previews
from pipeline.review.doubt import doubt_table
from pipeline.review.page import ReviewPage
from tests.support import picture, write_clip

webdriver = pytest.importorskip("selenium.webdriver")
Keys = webdriver.Keys

FLAGS = (
    "headless disable-gpu disable-quic no-first-run disable-background-networking "
    "disable-component-update disable-sync disable-dev-shm-usage window-size=1300,900"
)
MARKUP = "</script><b>楷"
CLASSES = [["Audi", "BMW", "=1+1"], ["SUV", 'van, "long"', MARKUP]]


@pytest.fixture(scope="module")
def browser():
    program, driver = shutil.which("chromium"), shutil.which("chromedriver")
    if not (program and driver):
        pytest.skip("needs chromium and chromedriver on the PATH")
    options = webdriver.ChromeOptions()
    options.binary_location = program
    options.set_capability("goog:loggingPrefs", {"browser": "SEVERE"})
    for flag in FLAGS.split():
        options.add_argument(f"--{flag}")
    if hasattr(os, "geteuid") and os.geteuid() == 0:  # Chromium's sandbox refuses to run as root.
        options.add_argument("--no-sandbox")
    with webdriver.Chrome(options, webdriver.ChromeService(driver)) as running:
        yield running


class Page:
    """Sixty items, labelled Audi and SUV. The model suggests BMW for the first three."""

    def __init__(self, browser, folder):
        self.browser, self.folder = browser, folder
        self.ids = [f"{number}.png" for number in range(60)]
        self.given = np.array([["Audi", "SUV"]] * 60, dtype=object)
        self.suggested = self.given.copy()
        self.suggested[:3, 0] = "BMW"

    def open(self, kind="review", shown=None, corrections=(), classes=CLASSES):
        items = doubt_table(self.ids, self.given, self.suggested, np.linspace(1, 0, 60))
        shown = [*(shown or []), *[{"text": MARKUP}] * 60][:60]
        path = self.folder / "cars.html"
        ReviewPage("cars", kind, ["brand", MARKUP], classes, items, shown, corrections, "").write(
            path
        )
        self.browser.get(path.as_uri())

    def press(self, *keys):
        webdriver.ActionChains(self.browser, duration=0).send_keys(*keys).perform()

    def find(self, selector):
        return self.browser.find_element("css selector", selector)

    def wait_for(self, condition):
        from selenium.webdriver.support.wait import WebDriverWait

        WebDriverWait(self.browser, 20, 0.05).until(lambda _: condition())

    def download(self):
        behaviour = {"behavior": "allow", "downloadPath": str(self.folder)}
        self.browser.execute_cdp_cmd("Browser.setDownloadBehavior", behaviour)
        file = self.folder / "corrections.csv"
        file.unlink(missing_ok=True)
        self.find("#download").click()
        self.wait_for(lambda: file.exists() and file.stat().st_size)
        header, *rows = csv.reader(file.read_text("utf-8-sig").splitlines())
        assert header == ["id", "a", "b"]
        return rows


@pytest.fixture
def page(browser, tmp_path):
    yield Page(browser, tmp_path)
    assert browser.get_log("browser") == []


def test_choices_by_keyboard_survive_a_reload_and_are_downloaded(page):
    page.ids[3] = "=cmd.png"
    page.open(corrections=[["0.png", "", "SUV"], ["old.png", "BMW", ""]])
    page.press("s", "k", "s", Keys.LEFT, "u", Keys.RIGHT, "a=", Keys.ENTER, "bva", Keys.ENTER)
    page.press(Keys.RIGHT, "b<", Keys.ENTER)
    page.browser.refresh()
    assert page.find("#tally").text == "3 changed, 1 kept"
    assert page.download() == [
        ["0.png", "BMW", "SUV"],
        ["old.png", "BMW", ""],
        [as_text("=cmd.png"), as_text("=1+1"), 'van, "long"'],
        ["4.png", "", MARKUP],
    ]
    assert page.find(".preview").text == MARKUP
    assert page.browser.find_elements("css selector", "b") == []


def test_a_choice_lapses_once_the_label_has_changed_elsewhere(page):
    page.open()
    page.press("ss")
    page.given[:2, 0] = "BMW", "=1+1"
    page.open()
    assert (page.find("#tally").text, page.download()) == ("0 changed, 1 kept", [])


@pytest.mark.parametrize("n_more_classes", [0, 50])
def test_filters_by_cell_class_and_state(page, n_more_classes):
    page.given[59, 1] = MARKUP
    page.open(classes=[[*CLASSES[0], *map(str, range(n_more_classes))], CLASSES[1]])
    page.find("#next").click()
    assert page.find("#position").text == "49–60 of 60"
    page.find("summary").click()
    page.find("td button.disputed").click()
    assert page.find("#position").text == "1–3 of 3"
    page.find("#clear").click()
    page.find("#state").send_keys("where")
    assert page.find("#position").text == "1–4 of 4"
    page.find("#given-1").send_keys("<", Keys.ENTER)
    page.press("s")
    assert page.download() == [["59.png", "", "SUV"]]


def test_unlabelled_items_take_the_suggestion_or_a_new_class(page):
    page.given[:] = None
    page.open("next")
    page.press("k", "s", "a+")
    page.browser.switch_to.alert.send_keys(" Škoda ")
    page.browser.switch_to.alert.accept()
    assert page.download() == [["0.png", "BMW", "SUV"], ["1.png", "Škoda", ""]]
    assert "Škoda" in page.find("article:last-child select").text


def test_every_format_is_shown_or_played(page, tmp_path, monkeypatch):
    monkeypatch.setattr(previews, "MAX_PREVIEW_FILES", 5)
    files = [
        tmp_path / name for name in ("a #1.wav", "b.aiff", "c.heic", "d.tif", "gone.png", "e?.png")
    ]
    for file in files[:2]:
        write_clip(file)
    for file in (*files[2:4], files[5]):
        picture().save(file)
    page.open(shown=previews.file_previews(files, tmp_path / "cars.previews", False))
    loaded = """return [...document.querySelectorAll("audio, img")]
        .map((media) => media.naturalWidth ?? media.duration)"""
    page.wait_for(lambda: page.browser.execute_script(loaded) == [0.4, 0.4, 48, 48, 48])
    assert "No preview" in page.find("article:nth-child(5)").text
    page.press(" ")
    page.wait_for(lambda: page.find("audio").get_property("currentTime") > 0)
