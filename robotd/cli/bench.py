"""Commands that measure."""

from pathlib import Path
from typing import Annotated

import typer

from robotd.cli.operate import Json

app = typer.Typer(help="Measure robotd beside stock LeRobot.", no_args_is_help=True)


@app.command()
def inference(
    policy: Annotated[str, typer.Argument(help="A SmolVLA in policies/.")],
    rounds: Annotated[int, typer.Option(min=1, max=100, help="Chunks for each.")] = 6,
    as_json: Json = False,
) -> None:
    """Time a chunk in stock LeRobot and in robotd, in turn, and compare their actions."""
    from robotd.extras import require
    from robotd.setup.camera_checks import watch_cameras
    from robotd.setup.policy import on_its_own
    from robotd.workspace.config import Workspace

    require("inference")
    load, checkpoint = on_its_own(workspace := Workspace(Path.cwd()), policy)
    seen = watch_cameras(workspace)
    load.jpegs = {name: each.picture.jpeg for name, each in seen.items() if each.picture}
    from robotd.inference.bench import measure

    found = measure(load, checkpoint, rounds)
    errors = ", ".join(f"{what} {error:.3g}" for what, error in found.errors.items())
    print(
        found.model_dump_json()
        if as_json
        else f"Engine {found.engine.name} on {found.device}. {found.engine.note}\n"
        f"A chunk takes {found.robotd_s:.3f} s, and {found.stock_s:.3f} s in stock LeRobot: "
        f"{found.ratio:.2f} times as fast.\nLargest errors from stock in float32: {errors}."
    )
