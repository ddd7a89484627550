"""The `schema` command: printing a JSON Schema for editors."""

import json

import click


@click.command("schema")
@click.argument("kind", type=click.Choice(["config", "prompt", "cases"]))
def command(kind: str) -> None:
    """Print the JSON Schema of a kind of file, for editors.

    \b
    Example:
      promptreg schema cases > cases.schema.json
    """
    from promptreg.authoring.schemas import json_schema

    click.echo(json.dumps(json_schema(kind), indent=2, ensure_ascii=False))
