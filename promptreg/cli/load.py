"""The `load` command: measuring a prompt's server under load."""

import re
import sys
from typing import Any

import click

from promptreg.cli import options

_POSITIVE = click.FloatRange(0, min_open=True)
_HIGHEST_LEVEL = 1024  # requests at once; each takes a thread and a connection
_USUAL_REQUESTS = 100  # at each level; the fewest that have a 99th percentile


def _parse_levels(ctx: click.Context, param: click.Parameter, value: str) -> list[int]:
    words = value.replace(",", " ").split()
    if not words or not all(_is_level(word) for word in words):
        raise click.BadParameter(f"give numbers from 1 to {_HIGHEST_LEVEL}, such as 1,8,32.")
    return sorted({int(word) for word in words})


def _is_level(word: str) -> bool:
    return bool(re.fullmatch(r"[0-9]{1,4}", word)) and 1 <= int(word) <= _HIGHEST_LEVEL


@click.command("load")
@options.prompt
@click.option(
    "--concurrency", metavar="N,N…", default="1,8,32", show_default=True, callback=_parse_levels, help="The levels."
)
@click.option("--requests", metavar="N", type=click.IntRange(1), help="Requests at each level.  [default: 100]")
@click.option("--duration", metavar="SECONDS", type=click.FloatRange(0.1, 86_400), help="Time at each level, instead.")
@click.option("--max-p95", metavar="SECONDS", type=_POSITIVE, help="Fail above this 95th percentile of latency.")
@click.option("--max-p99", metavar="SECONDS", type=_POSITIVE, help="Fail above this 99th percentile.")
@click.option("--min-success", metavar="SHARE", type=click.FloatRange(0, 1), help="Fail below this success rate.")
@click.option("--min-rps", metavar="N", type=_POSITIVE, help="Fail below this many requests a second.")
@click.option("--min-pass-rate", metavar="SHARE", type=click.FloatRange(0, 1), help="Fail if fewer answers pass.")
@options.tag
@options.model
@options.documents
def command(**given: Any) -> None:
    """Measure latency, throughput and answer quality under load.

    It sends the prompt's cases in turn, uncached and without retries. Thresholds apply to every level.

    \b
    Example:
      promptreg load order --concurrency 1,8,32 --requests 200 --max-p95 2 --html load.html
    """
    from msgspec import structs

    from promptreg import pipeline
    from promptreg.cli import output
    from promptreg.core.errors import ProjectError
    from promptreg.core.formats.load import Limits
    from promptreg.core.formats.run import EXIT_CODES
    from promptreg.questions.load import report as reports
    from promptreg.questions.load.run import load_test

    if given["requests"] and given["duration"]:
        raise click.UsageError("give --requests or --duration, not both.")
    limits = Limits(**{key: given[key] for key in Limits.__struct_fields__})
    workspace, selection = options.selected(given)
    planned = pipeline.plan(workspace, selection)
    prompt = planned.prompts[0] if planned and planned.prompts else None
    if not prompt or all(case.from_base for case in prompt.cases):
        raise ProjectError(f"{given['prompt']} has no case to send. Add some, or leave out --tag.")
    tested = pipeline.date_and_head(workspace.head)
    requests = given["requests"] or _USUAL_REQUESTS
    with output.progress_bar() as progress:
        run = load_test(prompt, given["concurrency"], requests, given["duration"], limits, progress)
    run = structs.replace(run, **tested)
    output.write_documents(given, reports, run)
    sys.exit(EXIT_CODES[run.verdict])
