"""The real promptfoo against `promptreg import`, on the projects and the server of the tests."""

import json
import sys

from harness import HERE, PROMPTREG, promptfoo, repository, timed
from tabulate import tabulate

sys.path.append(str(HERE.parent / "tests"))
from promptfoo_projects import PROJECTS, shouting
from servers import Server


def compare(files: dict[str, str], server: Server) -> tuple[int, bool, bool]:
    """The number of cases, whether the same messages were sent, and whether the same cases passed."""

    def sent() -> set[str]:
        messages = {json.dumps(call.body["messages"], sort_keys=True) for call in server.chats}
        server.requests.clear()
        return messages

    with repository({name: text.replace("URL", server.url) for name, text in files.items()}) as folder:
        timed([*promptfoo(), "eval", "--no-cache", "--output", "theirs.json"], folder, codes=(0, 100))
        their_messages, results = sent(), json.loads((folder / "theirs.json").read_text())["results"]["results"]
        theirs = {one["response"]["output"]: one["success"] for one in results}
        timed([*PROMPTREG, "import", "promptfooconfig.yaml"], folder)
        timed([*PROMPTREG, "check", "--json", "ours.json"], folder, codes=(0, 1))
        prompts = json.loads((folder / "ours.json").read_text())["prompts"]
        ours = {case["output"]: case["passed"] for prompt in prompts for case in prompt["cases"]}
    return len(theirs), sent() == their_messages, ours == theirs


if __name__ == "__main__":
    shouter = Server()
    shouter.answer = shouting
    rows = [[name, *compare(files, shouter)] for name, (files, _) in PROJECTS.items()]
    print(tabulate(rows, ["project", "cases", "same messages", "same passes"], "github"))
    sys.exit(not all(all(one) for one in rows))
