"""What is said when cases fall on a server that promptreg does not start, and so cannot run as it was."""

from collections.abc import Iterator

from promptreg.check.first_samples import SampledCase
from promptreg.core.formats.run import CaseResult, Note

NO_OLD_SIDE = "It fell; the old code could not be run, so the cause is not known."
_REMEDY = "To have both run, give it an entry under `apps` with a `start`."


def no_old_side_notes(cases: list[SampledCase], rows: list[CaseResult]) -> Iterator[Note]:
    """Yield a note if a remote server's cases fell, and no pairs can tell the change from the server's own doing."""
    fallen = [case for case, row in zip(cases, rows, strict=True) if case.plan.variant.is_remote and _has_fallen(row)]
    if fallen and not any(case.gate_case and case.gate_case.paired for case in fallen):
        yield Note(level="review", kind="no_old_side", text=f"{NO_OLD_SIDE} {_REMEDY}")


def _has_fallen(row: CaseResult) -> bool:
    return row.status in ("regressed", "drifted")
