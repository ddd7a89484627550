"""Text that changes by itself in an app's requests gets a hint, whose pattern settles it."""

import re

import pytest
from test_apps import app, doing
from test_refactors import refactor

CHANGING = {
    "a UUID": "__import__('uuid').uuid4()",
    "a time": "__import__('datetime').datetime.now().isoformat()",
    "a timestamp": "time.time_ns()",
    "an id": "'a' + os.urandom(16).hex()",
    "a number": "int.from_bytes(os.urandom(3), 'big')",
}


def sending(project, expression, samples=2, **keys):
    source = doing([f"return ask('Request ' + str({expression}) + '. Be brief.', question)['content']"])
    return app(project, source, cases=["a"], settings={"samples": samples, "concurrency": 1}, **keys)


def hints(result):
    return [note["text"] for note in result.run["prompts"][0]["notes"] if note["kind"] == "volatile"]


@pytest.mark.parametrize(("kind", "expression"), CHANGING.items(), ids=CHANGING)
def test_the_hint_names_the_text_and_a_pattern_that_masks_it(project, kind, expression):
    [hint] = hints(sending(project, expression).check(code=0))
    assert f'It sends {kind} ("' in hint
    pattern = re.search("`'(.*)'`", hint)[1]
    assert hints(sending(project, expression, volatile=[pattern]).check(code=0)) == []


def test_the_first_bless_shows_the_hint(project):
    assert "a UUID" in sending(project, CHANGING["a UUID"]).bless().out


def test_an_edit_gets_the_hint_with_one_sample_too(project):
    refactor(sending(project, CHANGING["a UUID"], samples=1).release())
    [hint] = hints(project.check(code=0))
    assert "a UUID" in hint


def test_text_that_no_pattern_fits_names_its_case(project):
    words = "' '.join('abcd'[byte % 4] for byte in os.urandom(30))"
    [hint] = hints(refactor(sending(project, words).release()).check(code=0))
    assert "Its requests for a differ on every run" in hint


def test_a_bless_settles_an_app_that_keeps_its_uuid(project):
    refactor(sending(project, CHANGING["a UUID"]).release()).bless()
    assert "stale" not in project.check(code=0).notes()


def test_a_new_day_gets_a_hint_and_makes_no_refactor_stale(project, monkeypatch):
    monkeypatch.setenv("TODAY", "2026-03-04")
    refactor(sending(project, "os.environ['TODAY']").release())
    monkeypatch.setenv("TODAY", "2026-03-05")
    result = project.check(code=0)
    assert 'only in a date ("2026-03-05")' in hints(result)[0]
    assert "stale" not in result.notes()


def test_an_edited_number_gets_no_hint(project):
    sending(project, "5000").release().replace("app/main.py", "5000", "6000")
    assert hints(project.check(code=0)) == []
