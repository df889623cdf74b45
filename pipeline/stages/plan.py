"""Check params.yaml, and write each stage's plan file."""

from pipeline.params.load import load_params
from pipeline.utils.files import atomic_folder
from pipeline.workspace import layout
from pipeline.workspace.fetching import fetch_tables_of_other_sources
from pipeline.workspace.leftovers import remove_leftover_results
from pipeline.workspace.links import link_code
from pipeline.workspace.plan import Plan
from pipeline.workspace.validate import validate, warn_about_outdated_stages


def run() -> None:
    link_code()
    params = load_params()
    warn_about_outdated_stages()
    validate(params)
    fetch_tables_of_other_sources(params)
    remove_leftover_results(params)
    with atomic_folder(layout.PLAN) as folder:
        Plan(params, folder).write()
    # The report depends on these even when there is no data set yet.
    for needed in (layout.TABLES, layout.RESULTS):
        needed.mkdir(parents=True, exist_ok=True)
