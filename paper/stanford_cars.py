"""The labels of Stanford Cars, which come as a list of class numbers and a MATLAB file."""

from pathlib import Path

import pandas as pd
from scipy.io import loadmat

CLASS_NUMBERS = "train_perfect_preds.txt"
CLASS_NAMES = "cars_meta.mat"
BRANDS = ("Audi", "Bentley", "BMW", "Chevrolet", "Ford", "Hyundai", "Jeep")
TYPES = ("Coupe", "Sedan", "SUV")


def read_labels(folder: Path) -> pd.DataFrame:
    """Line i is the class of image i. A class name reads like "Audi S4 Sedan 2012"."""
    names = loadmat(folder / CLASS_NAMES, squeeze_me=True)["class_names"]
    numbers = (folder / CLASS_NUMBERS).read_text().split()
    words = [names[int(number) - 1].split() for number in numbers]
    rows = [(f"cars_train/{i:05}.jpg", name[0], name[-2]) for i, name in enumerate(words, 1)]
    cars = pd.DataFrame(rows, columns=["file_name", "brand", "type"])
    return cars[cars["brand"].isin(BRANDS) & cars["type"].isin(TYPES)]


def used_files(folder: Path) -> list[str]:
    return [CLASS_NUMBERS, CLASS_NAMES, *read_labels(folder)["file_name"]]
