"""Write the report, for the data sets and methods that params.yaml lists now."""

from pipeline.params.load import load_params
from pipeline.report.advice import failures
from pipeline.report.markup import to_latex, to_markdown
from pipeline.report.page import to_html
from pipeline.report.tables import comparison
from pipeline.utils.console import say, show_table, warn
from pipeline.utils.files import write_text
from pipeline.workspace import layout
from pipeline.workspace.results import load_results


def run() -> None:
    params = load_params()
    everything = [load_results(params, name) for name in params.datasets]
    write_text(layout.REPORTS / "index.html", to_html(everything))
    write_text(layout.REPORTS / "tables.md", to_markdown(everything))
    write_text(layout.REPORTS / "tables.tex", to_latex(everything))
    for results in everything:
        table = comparison(results).without("Calibration error", "Scaling")
        show_table(f"{results.name}: {results.summary}", table.header, table.rows)
        for message in (*failures(results), *results.findings):
            warn(f"{results.name}: {message}")
    say(f"The report is {layout.REPORTS / 'index.html'}.")
