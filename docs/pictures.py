"""`make pictures`: follows the tutorial on the embedded model and a real Gitea, and photographs what a reader sees."""

import os
import shutil
import subprocess
import sys
import tempfile
from pathlib import Path

import httpx
from playwright.sync_api import Browser, sync_playwright
from walkthrough import follow

DOCS = Path(__file__).resolve().parent
sys.path.append(str(DOCS.parent / "tests"))

from forges import gitea  # noqa: E402
from servers import wait_until  # noqa: E402

QUIET = ["--disable-background-networking", "--disable-component-update", "--disable-sync", "--disable-quic"]


def promptreg(*words: str) -> None:
    done = subprocess.run([sys.executable, "-m", "promptreg", *words], capture_output=True, text=True)
    assert done.returncode in (0, 1), done.stdout + done.stderr


def photograph(browser: Browser, address: str, selector: str, name: str, width: int) -> None:
    page = browser.new_page(viewport={"width": width, "height": 400}, device_scale_factor=1.5)
    page.goto(address)
    page.locator(selector).last.screenshot(path=DOCS / "pictures" / name)


def red_pull_request(api: httpx.Client, browser: Browser, report: Path) -> None:
    wait_until(lambda: api.get("repos/team/shop/branches/brief").is_success)
    pull = {"title": "Ask for brief answers", "base": "main", "head": "brief"}
    opened = api.post("repos/team/shop/pulls", json=pull).raise_for_status().json()
    promptreg("check", "--blame", "--comment", "--pr", str(opened["number"]), "--html", str(report))
    photograph(browser, opened["html_url"], ".timeline-item.comment:has(table) .content", "comment.png", 1280)
    photograph(browser, report.as_uri(), "body", "report.png", 1000)


def main(scratch: Path, api: httpx.Client, browser: Browser) -> None:
    token = api.headers["authorization"].split()[1]
    folder = scratch / "shop"
    page = scratch / "page.html"
    remote = api.post("user/repos", json={"name": "shop"}).raise_for_status().json()["clone_url"]
    os.environ |= {"GITHUB_API_URL": str(api.base_url), "GITHUB_REPOSITORY": "team/shop", "GITEA_TOKEN": token}
    os.environ |= {"GIT_CONFIG_GLOBAL": os.devnull}
    folder.mkdir()
    os.chdir(folder)
    author = ("config user.name team", "config user.email team@example.invalid")
    for step in ("init -q -b main", *author, f"remote add origin {remote.replace('://', f'://team:{token}@')}"):
        subprocess.run(["git", *step.split()], check=True)
    for command in follow(folder):
        if command == "git push origin main":
            promptreg("coverage", "--html", str(page))
            photograph(browser, page.as_uri(), "body", "coverage.png", 900)
        elif "--no-verify" in command:
            red_pull_request(api, browser, page)


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as scratch, gitea() as api, sync_playwright() as playwright:
        main(Path(scratch), api, playwright.chromium.launch(executable_path=shutil.which("chromium"), args=QUIET))
