"""The `bless` command: writing baselines and versions."""

from typing import Any

import click

from promptreg.cli import options


@click.command("bless")
@options.selecting
@options.calling
@click.option("--accept", metavar="REASON", help="Record a regression or drift, with the reason for reviewers.")
@click.option(
    "--case", "cases", metavar="ID", multiple=True, help="Accept only this case, by its whole id. Repeatable."
)
@click.option("--samples", metavar="N", type=click.IntRange(1, 1000), help="Deepen each case's history to N samples.")
@click.option("--bump", type=click.Choice(["major", "minor", "patch"]), help="Raise this part of the version.")
@click.option("--from", "saved", metavar="RUN.json", type=options.INPUT_FILE, help="Bless a saved run; calls no model.")
def command(**given: Any) -> None:
    """Check, then write baselines and versions.

    It takes what is affected, stale or never blessed, and writes all of it or nothing.

    \b
    Examples:
      promptreg bless
      promptreg bless order --accept "Refunds now go to a person" --case refund
      promptreg bless --samples 12
      promptreg bless --from run.json
    """
    from promptreg import pipeline
    from promptreg.bless.refusals import Accept
    from promptreg.cli import output
    from promptreg.core.formats.run import Run, read_run
    from promptreg.reports.terminal import terminal

    if given["accept"] is not None and not given["accept"].strip():
        raise click.BadParameter("give a reason.", param_hint="--accept")
    if given["cases"] and not given["accept"]:
        raise click.UsageError("--case names the cases to accept. Give the reason with --accept.")
    if given["samples"] and given["saved"]:
        raise click.UsageError("--from calls no model, so it cannot draw --samples. Bless twice, once with each.")
    if given["samples"]:
        given["everything"] = True  # unchanged prompts have histories to deepen too
    accepts = [Accept(given["accept"], given["cases"])] if given["accept"] else []
    saved = read_run(given["saved"]) if given["saved"] else None

    def show(run: Run) -> None:
        click.echo(terminal(run, output.look(), advise=False))

    with output.run_options(given) as how:
        workspace, selection = options.selected(given)
        done = pipeline.bless(workspace, selection, how, show, accepts=accepts, bump=given["bump"], saved=saved)
    output.say_blessed(done)
