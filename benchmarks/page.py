"""A run's page with many cases: how long it takes to write, and to open and search in Chromium.

python benchmarks/page.py [CASES...]
"""

import random
import shutil
import sys
import tempfile
import time
from pathlib import Path
from statistics import median

from playwright.sync_api import Browser, sync_playwright

from promptreg.core.formats.baseline import Record
from promptreg.core.formats.run import CaseResult, CheckResult, PromptResult, Run, Sample
from promptreg.reports.html import html

WORDS = ["order", "refund", "parcel", "the", "your", "will", "arrive", "within", "days", "please", "we", "card", "of"]
# From the event until the frame that shows its result.
ACT = """async ([selector, value]) => {
  const started = performance.now(), element = document.querySelector(selector);
  if (value === null) element.click();
  else { element.value = value; element.dispatchEvent(new Event("input", { bubbles: true })); }
  await new Promise((done) => requestAnimationFrame(() => setTimeout(done)));
  return performance.now() - started;
}"""


def case(number: int, *, fails: bool) -> CaseResult:
    """Its blessed answer and its three samples have 40 words each, and all differ in a few."""
    draw = random.Random(number)
    usual = draw.choices(WORDS, k=40)
    blessed, *answers = (
        " ".join(draw.choice(WORDS) if draw.random() < 0.1 else word for word in usual) for _ in range(4)
    )
    score = float(not fails)
    reason = f'{"does not contain" if fails else "contains"} "{number}"'
    checks = [CheckResult(type="contains", passed=not fails, score=score, reason=reason)]
    return CaseResult(
        id=f"case-{number}",
        status="regressed" if fails else "passed",
        blocks=fails,
        score=score,
        reason=reason if fails else "",
        input=f"Where is order N{number}X?",
        output=answers[0],
        blessed=Record(fingerprint="", status="passed", score=1, scores=[1, 1, 1], passes=3, output=[blessed]),
        samples=[Sample(output=text, score=score, passed=not fails, checks=checks, latency=0.4) for text in answers],
        path="cases/order.yaml",
        line=number + 1,
    )


def measure(browser: Browser, path: Path, cases: int, every: int) -> None:
    rows = [case(number, fails=number % every == 0) for number in range(cases)]
    run = Run(verdict="fail", prompts=[PromptResult(name=f"prompt-{at}", cases=rows[at::5]) for at in range(5)])
    started = time.perf_counter()
    path.write_text(html(run), "utf-8")
    written = time.perf_counter() - started
    rounds = []
    for _ in range(3):
        page = browser.new_page()
        page.goto(path.as_uri())
        painted = "new Promise((done) => requestAnimationFrame(() => setTimeout(() => done(performance.now()))))"
        times = [page.evaluate(painted), page.evaluate(ACT, ["#search", f"N{cases - 1}X"])]
        assert page.locator(".case").count() == 1
        times += [page.evaluate(ACT, step) for step in ([".case > summary", None], ["#search", "your parcel"])]
        rounds.append(times)
        page.close()
    opened, first, row, later = map(median, zip(*rounds, strict=True))
    print(
        f"{cases:,} cases, 1 in {every} failing: {path.stat().st_size / 1e6:.1f} MB, written in {written:.1f} s;"
        f" opens in {opened:.0f} ms; first search {first:.0f} ms, later {later:.0f} ms; a row opens in {row:.0f} ms"
    )


if __name__ == "__main__":
    with sync_playwright() as playwright, tempfile.TemporaryDirectory() as scratch:
        chromium = playwright.chromium.launch(
            executable_path=shutil.which("chromium") or shutil.which("chromium-browser")
        )
        for size in map(int, sys.argv[1:] or (300, 10_000)):
            for one_in in (20, 1):
                measure(chromium, Path(scratch, "run.html"), size, one_in)
