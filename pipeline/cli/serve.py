"""`dsml serve`."""

from typing import Annotated

from typer import Option

from pipeline.cli.flags import ModelName, Options, Trust, named_predictor


def serve(
    name: ModelName,
    host: Annotated[str, Option(help="0.0.0.0 lets other machines in.")] = "127.0.0.1",
    port: Annotated[int, Option(min=0, max=65535, help="0 takes any free one.")] = 8000,
    token: Annotated[
        str | None, Option(envvar="DSML_TOKEN", help="A bearer token that requests must carry.")
    ] = None,
    max_mb: Annotated[float, Option(min=0.001, help="The largest request, in megabytes.")] = 32,
    queue: Annotated[int, Option(min=1, help="The most requests that may be under way.")] = 32,
    trust: Trust = None,
    options: Options = None,
) -> None:
    """Answer POST /predict over HTTP."""
    from pipeline.server.listening import listen, run_until_interrupted
    from pipeline.server.predicting import predicting_app
    from pipeline.utils.messages import say, show

    model = named_predictor(name, trust, options, cache=False)
    app = predicting_app(model, token, round(max_mb * 1e6), queue)
    with listen(host, port) as listener:
        show(f"http://{f'[{host}]' if ':' in host else host}:{listener.getsockname()[1]}/")
        say(f"Serving {model.path}. Stop with Ctrl+C.")
        run_until_interrupted(app, listener)
