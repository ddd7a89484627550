import csv
import gzip
import io
import json
import random
import sys
import zlib

import pytest
import yaml
from workbooks import workbook

from promptreg.authoring import reservoir
from promptreg.authoring.logs import LoggedInput

TOPICS = {"refund": 900, "delivery": 500, "invoice": 200, "password": 40, "warranty": 3, "allergy": 1}
WORDS = ["please", "today", "again", "thanks", "urgent", "my", "the", "about", "still", "hello", "now", "soon"]


def embeddings(call):
    """A text's vector points at its topic, with a little of its other words."""

    def vector(text):
        noise = random.Random(zlib.crc32(text.encode()))
        return [float(topic in text) for topic in TOPICS] + [noise.gauss(0, 0.08) for _ in range(24)]

    return {"data": [{"index": index, "embedding": vector(text)} for index, text in enumerate(call.body["input"])]}


@pytest.fixture
def miner(project):
    project.server.routes["/v1/embeddings"] = embeddings
    project.configure(models={"vectors": project.model(model="e")}, embeddings="vectors")
    return project


def traffic():
    rng = random.Random(1)
    return [f"{topic} {' '.join(rng.sample(WORDS, 5))}" for topic, count in TOPICS.items() for _ in range(count)]


def mine(project, name, content, *flags):
    project.write(name, content if isinstance(content, bytes) else content.encode())
    out = project.run("mine", name, "--prompt", "order", *flags, code=0).out
    text = project.read("cases/order/mined.yaml")
    (project.folder / "cases/order/mined.yaml").rename(project.folder / "mined.yaml")
    return yaml.safe_load(text)["cases"], out


def test_rare_topics_labels_languages_and_lengths_are_covered_whatever_the_order_of_lines(miner):
    records = [{"input": text, "label": "usual"} for text in traffic()]
    rare = {"refund for a gift": "gift", "refund 我想退款": "usual", "refund " + "long story " * 100 + "end": "usual"}
    records += [{"input": text, "label": label} for text, label in rare.items()]
    lines = [json.dumps(record) for record in records]
    cases, out = mine(miner, "log.jsonl", "\n".join(lines), "--count", 50)
    inputs = [case["input"] for case in cases]
    assert len(set(inputs)) == 50
    assert sum("core" in case["tags"] for case in cases) == 20
    assert {text.split()[0] for text in inputs} == set(TOPICS)
    assert set(rare) <= set(inputs)
    assert "most typical" in out
    assert "allergy" in out
    assert mine(miner, "log.jsonl", "\n".join(lines[::-1] * 2), "--count", 50)[0] == cases
    (miner.folder / "mined.yaml").rename(miner.folder / "cases/order/mined.yaml")
    assert len(miner.check("--tag", "core", code=0).cases) == 20


def test_without_the_semantic_extra_topics_are_told_by_their_words(project, monkeypatch):
    monkeypatch.setitem(sys.modules, "sentence_transformers", None)
    cases, out = mine(project, "log.txt", "\n".join(traffic()), "--count", 30)
    assert {case["input"].split()[0] for case in cases} == set(TOPICS)
    assert "compared by their words" in out
    assert mine(project, "log.txt", "\n".join(traffic()[::-1]), "--count", 30)[0] == cases
    assert (
        '"semantic" extra' in project.run("mine", "log.txt", "--prompt", "order", "--likeness", "meaning", code=3).out
    )


def test_a_log_that_is_not_utf8_names_its_line(miner):
    miner.write("log.csv", "input\nrefund\nÇa va".encode("cp1252"))
    assert (
        "log.csv:3: this is not UTF-8 text. In Excel" in miner.run("mine", "log.csv", "--prompt", "order", code=2).out
    )


def as_csv(texts):
    out = io.StringIO()
    csv.writer(out, delimiter=";").writerows([["Time", "Question"], *(["12:30", text] for text in texts)])
    return "\ufeff" + out.getvalue()


def as_chat(text):
    said = [{"role": "system", "content": "x"}, {"role": "user", "content": [{"type": "text", "text": text}]}]
    return json.dumps({"request": {"messages": said}})


TEXTS = ['refund; "now"', "invoice {{ x }}", "no"]
LOGS = {
    "log.txt": "\r\n\r\n".join(TEXTS),
    "log.csv": as_csv(TEXTS),
    "titled.csv": "Chats of May\n\n" + as_csv(TEXTS)[1:],
    "log.xlsx": workbook(chats=[["Chats of May"], ["Time", "Question"], *(["12:30", text] for text in TEXTS)]),
    "log.jsonl": "\n".join(map(as_chat, TEXTS)) + '\n{"cut off',
    "log.jsonl.gz": gzip.compress("\n".join(json.dumps({"query": text}) for text in TEXTS).encode()),
}


@pytest.mark.parametrize("name", LOGS)
def test_every_format_of_log_gives_the_same_cases(miner, name):
    cases, out = mine(miner, name, LOGS[name])
    assert sorted(case["input"] for case in cases) == sorted(TEXTS)
    assert ("Skipped 1 not JSON (the first is on line 4)" in out) == (name == "log.jsonl")


def test_personal_data_is_masked_before_it_is_embedded_unless_that_is_turned_off(miner):
    text = "refund order 48213 of 2024-05-01 to a.b@example.org, +1 (202) 555-0143, card 4111 1111 1111 1111"
    cases, out = mine(miner, "log.txt", text)
    assert cases[0]["input"] == "refund order 48213 of 2024-05-01 to [email], [phone], card [card]"
    assert "no guarantee" in out
    assert "example.org" not in out + json.dumps([call.body for call in miner.server.requests])
    assert mine(miner, "log.txt", text, "--no-mask")[0][0]["input"] == text


def test_what_the_suite_covers_is_skipped_and_no_file_is_overwritten(miner):
    miner.cases("Refund order 1!")
    assert [case["input"] for case in mine(miner, "log.txt", "refund  order 22\ninvoice")[0]] == ["invoice"]
    assert "exists" in miner.run("mine", "log.txt", "--prompt", "order", "--output", "mined.yaml", code=2).out


def test_a_log_without_inputs_names_its_fields(miner):
    miner.write("log.jsonl", '{"said": {"words": "refund"}, "at": 1}')
    assert "--field. It has: at, said." in miner.run("mine", "log.jsonl", "--prompt", "order", code=2).out
    assert mine(miner, "log.jsonl", miner.read("log.jsonl"), "--field", "said.words")[0][0]["input"] == "refund"


def test_the_sample_does_not_grow_with_the_log():
    stream = (
        LoggedInput({"input": f"{number:x}".translate(str.maketrans("0123456789", "ghijklmnop"))})
        for number in range(20_000)
    )
    assert 100 <= len(reservoir.draw(stream, 100)) <= 136
