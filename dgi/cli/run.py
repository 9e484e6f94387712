"""`dgi run` and `dgi demo`."""

import json
from dataclasses import asdict
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

from typer import Argument, Option, echo

from dgi.cli import options
from dgi.cli.options import OUTPUT, Device, Json, Steps

if TYPE_CHECKING:
    from dgi.recipes import Result


def run(
    recipe: Annotated[
        str, Argument(help="cora, ppi, cpc-fsdd, devise-cora and more, or a TOML file.")
    ],
    output: Annotated[Path | None, OUTPUT] = None,
    seeds: Annotated[int, Option(help="Average over this many seeds.")] = 1,
    steps: Steps = None,
    device: Device = None,
    as_json: Json = False,
) -> None:
    """Reproduce a published result, beside its baselines."""
    from dgi import recipes

    if output:
        options.check_export(output, inputs=[])
    overrides = options.given(steps=steps, device=device, distributed=options.is_distributed())
    result = recipes.run(recipes.read_recipe(recipe), seeds, output, **overrides)
    if options.is_leader():
        echo(json.dumps(asdict(result)) if as_json else _report(result))


def demo(
    output: Annotated[Path, OUTPUT] = Path("demo-embeddings.parquet"), device: Device = None
) -> None:
    """Train, score and export on a built-in graph, with no download."""
    run("demo", output, device=device)


def _report(result: Result) -> str:
    seeds = f"mean of {result.seeds} seeds" if result.seeds > 1 else "1 seed"
    spread = f" +/- {result.std:.1f}" if result.seeds > 1 else ""
    measure = f"test {result.metric} (%), {result.split}"
    names = {"raw": "raw features", "untrained": "untrained encoder"}
    lines = [
        f"{result.recipe}: {measure}, {seeds}, {result.seconds:.1f} s",
        *(f"  {names.get(name, name):<18} {score:.1f}" for name, score in result.baselines.items()),
        f"  {result.method:<18} {result.mean:.1f}{spread}",
    ]
    if result.published is not None:
        name = f"{result.published_for}, published" if result.published_for else "published"
        lines.append(f"  {name:<18} {result.published:.1f}")
    return "\n".join(lines)
