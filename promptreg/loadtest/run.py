"""A load test from plan to verdict, on the pipeline's own plan, providers and checks."""

from collections.abc import Sequence

from promptreg import pipeline
from promptreg.core.trace import Progress
from promptreg.errors import ProjectError
from promptreg.formats.load import Limits, LoadRun
from promptreg.formats.run import Note, Sample
from promptreg.gate.status import outcomes
from promptreg.gate.verdict import verdict_of
from promptreg.loadtest.analysis import Scored, baseline_notes, limit_notes, measure, quality_notes
from promptreg.loadtest.driver import Attempt, drive
from promptreg.planning.workspace import Selection, Workspace
from promptreg.sampling.models import ModelPool
from promptreg.sampling.sampler import Sampler
from promptreg.sampling.threads import parallel


def load_test(
    workspace: Workspace,
    selection: Selection,
    concurrencies: Sequence[int],
    requests: int,
    duration: float | None,
    limits: Limits,
    progress: Progress | None = None,
) -> LoadRun:
    planned = pipeline.plan(workspace, selection)
    prompt = planned.prompts[0] if planned and planned.prompts else None
    if not (prompt and prompt.prompt and (cases := [case for case in prompt.cases if not case.from_base])):
        raise ProjectError(f"{selection.prompts[0]} has no case to send. Add some, or leave out --tag.")
    head, levels, scored, notes = workspace.head, [], {}, []
    with ModelPool(head) as pool:
        connection, sampler = pool.connection(head, prompt.prompt.model), Sampler(pool)
        if connection.settings.provider in ("local", "python"):  # they start on their first call, which is no latency
            drive(connection, cases, 1, 1, None, None)

        def score(attempt: Attempt) -> Sample:
            case = attempt.case
            skipped = attempt.error or case.case.watched or case.case.spec.quarantine
            return Sample() if skipped else sampler.score(case, case.side, attempt.answers)

        for concurrency in concurrencies:
            attempts, seconds = drive(connection, cases, concurrency, requests, duration, progress)
            samples = parallel(score, attempts, head.config.concurrency)
            if error := next((sample.error for sample in samples if sample.error), None):
                notes.append(Note(level="error", kind="quality", text=f"Some answers could not be scored: {error}"))
            results = (next(iter(outcomes([sample])), None) for sample in samples)
            scored[concurrency] = list(map(Scored, attempts, results))
            levels.append(measure(concurrency, scored[concurrency], seconds))
            for attempt in attempts:
                for answer in attempt.answers:
                    connection.saw(answer)
    notes += [note for level in levels for note in limit_notes(level, limits)]
    notes += quality_notes(scored, head.gate(prompt.prompt).bounds)
    notes += baseline_notes([one for level in scored.values() for one in level])
    return LoadRun(
        verdict=verdict_of([], notes), prompt=prompt.name, model=connection.observed(), levels=levels, notes=notes
    )
