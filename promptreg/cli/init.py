"""The `init` command: writing a first project."""

from pathlib import Path

import click


@click.command("init")
@click.option("--base-url", metavar="URL", help="Your own server, instead of the embedded model.")
@click.option(
    "--model",
    metavar="NAME",
    help="The model's name; for the embedded one, a GGUF file or Hugging Face name. "
    "It replaces any that a prompt's file names.",
)
@click.option(
    "--provider",
    type=click.Choice(["local", "openai", "anthropic", "ollama"]),
    help="Default: openai with --base-url, else local.",
)
@click.option(
    "--api-key-env",
    metavar="VARIABLE",
    help="The variable that holds the key. Default: the maker's usual one, unless --base-url is given.",
)
@click.option("--scan", is_flag=True, help="Find the prompts that the repository has, instead of writing an example.")
@click.option("--github", is_flag=True, help="Also write the GitHub workflows.")
@click.option("--action", metavar="OWNER/REPO@REF", help="Where the workflows find promptreg's action.")
def command(
    base_url: str | None,
    model: str | None,
    provider: str | None,
    api_key_env: str | None,
    scan: bool,
    github: bool,
    action: str | None,
) -> None:
    """Write a working project here. Overwrites nothing.

    \b
    Examples:
      promptreg init
      promptreg init --scan
      promptreg init --base-url http://127.0.0.1:8080/v1 --model my-model
      promptreg init --github
    """
    from promptreg.authoring.example import write_project
    from promptreg.authoring.scan.adopt import adopt
    from promptreg.authoring.workflows import write_workflows
    from promptreg.cli.output import say

    provider = provider or ("openai" if base_url else None)
    if provider not in (None, "local") and not (model or scan):
        raise click.UsageError("name the server's model with --model.")
    if base_url and not base_url.startswith(("http://", "https://", "${")):
        raise click.BadParameter("start it with http:// or https://.", param_hint="--base-url")
    settings = {"provider": provider, "base_url": base_url, "model": model, "api_key_env": api_key_env}
    given = {key: value for key, value in settings.items() if value}
    lines = adopt(Path.cwd(), given) if scan else write_project(Path.cwd(), given)
    for line in lines:
        say(line)
    if github:
        for line in write_workflows(Path.cwd(), action):
            say(line)
