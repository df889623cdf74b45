"""The top-level blocks of params.yaml."""

import re
from pathlib import Path
from typing import Annotated, Any, Literal, Self

from pydantic import BeforeValidator, ConfigDict, Field, PositiveInt, model_validator

from pipeline.errors import UserError, suggestion
from pipeline.params.base import StrictModel
from pipeline.params.labels import Labels

DEFAULT_MAX_LOST = 0.2


def check_name(name: Any) -> str:
    if not (isinstance(name, str) and re.fullmatch(r"[A-Za-z][A-Za-z0-9_-]*", name)):
        raise ValueError(
            f"{str(name)!r} cannot be a name, because names become DVC stages and files. Start "
            "with a letter, and use only ASCII letters, digits, _ and -."
        )
    return name


Name = Annotated[str, BeforeValidator(check_name)]
Scaling = Literal["none", "standard", "minmax"]
Adjustment = Annotated[float, Field(ge=1)]


class Source(StrictModel):
    url: str | None = None
    include: list[str] = Field(default_factory=list)
    select: str | None = None
    digest: str | None = Field(None, pattern=r"^sha256:[0-9a-f]{64}$")
    max_gb: float = Field(200, gt=0)
    generate: Literal["glyphs", "voices"] | None = None
    per_pair: PositiveInt = 30

    @model_validator(mode="after")
    def _one_origin(self) -> Self:
        if (self.url is None) == (self.generate is None):
            raise ValueError("give either url or generate.")
        return self


class Features(StrictModel):
    """The other keys belong to the extractor, which checks them."""

    model_config = ConfigDict(extra="allow")

    extractor: str


class Method(StrictModel):
    """The other keys are arguments of the estimator."""

    model_config = ConfigDict(extra="allow")

    method: str | None = None
    scaling: Scaling | None = None

    def settings(self) -> dict[str, Any]:
        return self.model_dump(include={"method", "scaling"}, exclude_none=True) | (
            self.model_extra or {}
        )


class Dataset(StrictModel):
    path: str = Field(min_length=1)
    features: Features
    labels: Labels
    max_lost: float = Field(DEFAULT_MAX_LOST, ge=0, le=1)
    scaling: Scaling | None = None
    methods: dict[Name, Method] = Field(default_factory=dict)
    train: str = "joint"
    description: str = ""
    published: Literal["calligrapher_font", "brand_type", "frequency_gender"] | None = None

    @property
    def is_table(self) -> bool:
        return self.features.extractor == "table"

    @property
    def folder(self) -> Path:
        """What label tables are relative to."""
        return Path(self.path).parent if self.is_table else Path(self.path)

    def label_tables(self) -> list[Path]:
        names = (self.labels.table, self.labels.join.table if self.labels.join else None)
        return [path for name in names if name for path in self.tables_named(name)]

    def tables_named(self, name: str) -> list[Path]:
        """A `*` names several tables inside the folder, as in `*/metadata.csv`."""
        is_pattern = "*" in name and not Path(name).is_absolute() and ".." not in Path(name).parts
        return (sorted(self.folder.glob(name)) if is_pattern else []) or [self.folder / name]


class Evaluation(StrictModel):
    folds: int = Field(5, ge=2)
    seed: int = Field(0, ge=0, lt=2**32)
    keep_duplicates_together: bool = True


class Study(StrictModel):
    method: str = "dsml"
    model_reuse: list[Adjustment] = Field([1.0, 1.1])
    adjustment: list[Adjustment] = Field([1.0, 1.01, 1.02, 1.03, 1.05, 1.1, 1.15, 1.2])


class Params(StrictModel):
    sources: dict[Name, Source] = Field(default_factory=dict)
    datasets: dict[Name, Dataset]
    methods: dict[Name, Method]
    evaluation: Evaluation
    studies: dict[Name, Study] = Field(default_factory=dict)

    @model_validator(mode="after")
    def _names_agree(self) -> Self:
        for section in ("sources", "datasets", "methods"):
            names = [name.lower() for name in getattr(self, section)]
            if twice := [name for name in names if names.count(name) > 1]:
                raise ValueError(
                    f"{section}: two names differ only in case: {twice[0]!r}. Rename one."
                )
        references = [("studies", name, list(self.datasets)) for name in self.studies]
        for name, dataset in self.datasets.items():
            known = [*self.methods, dataset.train]
            references += [(f"datasets.{name}.methods", key, known) for key in dataset.methods]
        for place, name, known in references:
            if name not in known:
                raise ValueError(f"{place}: {name!r} is not listed. {suggestion(name, known)}")
        return self

    def dataset(self, name: str) -> Dataset:
        if name not in self.datasets:
            raise UserError(
                f"params.yaml has no data set {name!r}. {suggestion(name, self.datasets)}"
            )
        return self.datasets[name]

    def method_settings(self, dataset_name: str, name: str) -> dict[str, Any]:
        """A method's block, overlaid with what the data set says for all methods and for it."""
        dataset = self.dataset(dataset_name)
        layers = [
            self.methods.get(name),
            Method(scaling=dataset.scaling),
            dataset.methods.get(name),
        ]
        return {"method": name} | {
            k: v for layer in layers if layer for k, v in layer.settings().items()
        }
