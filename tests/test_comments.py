import json

import pytest
from forges import TOKEN, GitHub, GitLab, gitea
from projects import RIGHT
from servers import Reply, free_port, wait_until


@pytest.fixture
def github(new_server, monkeypatch):
    forge = GitHub(new_server())
    for name, value in (forge.env | {"GITHUB_REF": "refs/pull/7/merge"}).items():
        monkeypatch.setenv(name, value)
    yield forge
    assert forge.violations == []


def headlines(comments):
    return [one["body"].split("\n")[1] for one in comments if one["body"].startswith("<!-- promptreg")]


def test_one_comment_is_posted_updated_and_corrected(blessed, github):
    blessed.run("check", "--comment", code=0)
    assert github.comments == []
    blessed.edit("BREAK b.")
    blessed.run("check", "--comment", code=1)
    assert headlines(github.comments) == ["### ❌ promptreg: fail · 1 regressed in `order` · 2 passed"]
    blessed.replace("prompts/order.yaml", "BREAK b.", "Really.")
    blessed.run("check", "--comment", code=0)
    assert headlines(github.comments) == ["### ✅ promptreg: pass · 3 passed in `order`"]
    blessed.git("checkout", ".")
    blessed.run("check", "--comment", code=0)
    assert headlines(github.comments) == ["### ✅ promptreg: pass · no prompt is affected"]


def test_the_comment_is_found_on_a_later_page_and_nobody_elses_is_touched(blessed, github):
    theirs = ["<!-- promptreg . -->\nquoted by a person", "<!-- promptreg apps/bot -->\nanother project", "gone"]
    for body, kind in zip(theirs, ["User", "Bot", None], strict=True):
        github.add(body, kind)
    for _ in range(100):
        github.add("Looks good.", "User")
    own = github.add("<!-- promptreg . -->\nold")
    blessed.edit("BAD")
    blessed.run("check", "--comment", code=1)
    assert len(github.comments) == 104
    assert "3 regressed" in own["body"]
    assert [one["body"] for one in github.comments[:3]] == theirs


def test_a_report_too_large_for_a_comment_is_cut(project, github):
    project.cases(*({"id": f"case-{n}-" + "x" * 100, "input": str(n), "assert": RIGHT} for n in range(500)))
    project.configure(samples=1)
    project.run("check", "--comment", code=0)
    project.server.answer = lambda call: "wrong"
    project.run("check", "--comment", "--no-cache", code=1)
    assert headlines(github.comments) == ["### ❌ promptreg: fail · 500 failed in `order`"]
    assert "more left out to fit" in github.comments[0]["body"]
    assert "no file hash" in github.comments[0]["body"]


@pytest.mark.parametrize(("fault", "code"), [("server", 3), ("file", 2)])
def test_a_run_that_cannot_finish_replaces_a_green_comment(blessed, github, fault, code):
    blessed.edit("Really.")
    blessed.run("check", "--comment", code=0)
    if fault == "server":
        blessed.configure({"base_url": f"http://127.0.0.1:{free_port()}/v1"})
    else:
        blessed.write("cases/order.yaml", "- [")
    blessed.run("check", "--comment", code=code)
    (headline,) = headlines(github.comments)
    assert headline.startswith("### ❗ promptreg: could not evaluate")


def test_a_forks_403_is_a_warning_and_the_summary_annotations_and_outputs_remain(
    blessed, github, tmp_path, monkeypatch
):
    monkeypatch.setenv("GITHUB_ACTIONS", "true")
    monkeypatch.setenv("GITHUB_STEP_SUMMARY", str(tmp_path / "summary"))
    monkeypatch.setenv("GITHUB_OUTPUT", str(tmp_path / "outputs"))
    github.refusals = [Reply({"message": f"Resource not accessible by {TOKEN}"}, 403)]
    blessed.edit("BREAK b.")
    out = blessed.run("check", "--comment", code=1).out
    assert "::warning title=promptreg::The comment was not posted: HTTP 403" in out
    assert TOKEN not in out
    assert "::error file=cases/order.yaml,line=6,title=order%3A 1 case regressed::contains: does not contain" in out
    assert (tmp_path / "summary").read_text().startswith("### ❌ promptreg: fail")
    assert (
        tmp_path / "outputs"
    ).read_text() == f"verdict=fail\ncases=3\nregressed=1\ncalls={len(blessed.server.chats)}\n"


@pytest.mark.parametrize("status", [403, 429])
def test_a_rate_limit_is_waited_out(blessed, github, status):
    github.refusals = [Reply({"message": "secondary rate limit"}, status, {"retry-after": "0"})]
    blessed.edit("Really.")
    blessed.run("check", "--comment", code=0)
    assert len(github.comments) == 1


def test_a_workflow_run_finds_a_forks_pull_request_by_its_commit(blessed, github, tmp_path, monkeypatch):
    blessed.edit("BAD")
    blessed.run("check", "--json", tmp_path / "run.json", code=1)
    (tmp_path / "event.json").write_text(json.dumps({"workflow_run": {"head_sha": github.head, "pull_requests": []}}))
    monkeypatch.setenv("GITHUB_EVENT_PATH", str(tmp_path / "event.json"))
    monkeypatch.setenv("GITHUB_REF", "refs/heads/main")
    blessed.run("report", tmp_path / "run.json", "--comment", code=1)
    assert headlines(github.comments) == ["### ❌ promptreg: fail · 3 regressed in `order`"]


def test_without_a_forge_the_verdict_stands_with_a_warning(blessed):
    blessed.edit("BAD")
    assert "warning: The comment was not posted" in blessed.run("check", "--comment", code=1).out


def test_gitlab_keeps_one_note_and_names_the_base(blessed, new_server, monkeypatch):
    gitlab = GitLab(new_server())
    for name, value in (gitlab.env | {"CI_MERGE_REQUEST_DIFF_BASE_SHA": blessed.git("rev-parse", "main")}).items():
        monkeypatch.setenv(name, value)
    blessed.git("branch", "-m", "main", "unheard-of")
    for _ in range(110):
        gitlab.add("added 1 commit", system=True)
    gitlab.add("<!-- promptreg . -->\nquoted by a person", author=2)
    blessed.edit("BREAK b.")
    blessed.run("check", "--comment", code=1)
    blessed.git("checkout", ".")
    blessed.run("check", "--comment", code=0)
    assert headlines(gitlab.notes) == ["quoted by a person", "### ✅ promptreg: pass · no prompt is affected"]


def test_a_real_pull_request_on_the_real_gitea(blessed, monkeypatch):
    blessed.server.answer = lambda call: "wrong @team #1 </details> |" if "BAD" in call.text else "right"
    blessed.edit("BAD")
    blessed.commit()
    with gitea() as api:
        token = api.headers["authorization"].split()[1]
        url = api.post("user/repos", json={"name": "app"}).raise_for_status().json()["clone_url"]
        blessed.git("push", "-q", url.replace("://", f"://team:{token}@"), "main", "change")
        wait_until(lambda: not api.get("repos/team/app").json()["empty"])  # Gitea takes in a push through a queue
        pull = {"title": "Edit", "base": "main", "head": "change"}
        number = api.post("repos/team/app/pulls", json=pull).raise_for_status().json()["number"]
        monkeypatch.setenv("GITHUB_API_URL", str(api.base_url))
        monkeypatch.setenv("GITHUB_REPOSITORY", "team/app")
        monkeypatch.setenv("GITEA_TOKEN", token)
        blessed.run("check", "--comment", "--pr", number, code=1)
        (comment,) = api.get(f"repos/team/app/issues/{number}/comments").json()
        assert headlines([comment]) == ["### ❌ promptreg: fail · 3 regressed in `order`"]
        page = api.post("repos/team/app/markup", json={"Text": comment["body"], "Mode": "comment"}).text
        assert page.count("<tr>") == 4
        assert "@team</a>" not in page
        assert "/issues/" not in page
        assert page.count("<details") == page.count("</details>")
        blessed.git("revert", "--no-edit", "HEAD")
        blessed.run("check", "--comment", "--pr", number, code=0)
        comments = api.get(f"repos/team/app/issues/{number}/comments").json()
        assert headlines(comments) == ["### ✅ promptreg: pass · no prompt is affected"]
