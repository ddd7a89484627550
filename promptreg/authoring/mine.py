"""From a log to a file of representative cases."""

from collections import Counter
from importlib.util import find_spec
from typing import Any, NamedTuple

import numpy as np
import py3langid

from promptreg.authoring import reservoir
from promptreg.authoring.clusters import Cluster, choose, cluster
from promptreg.authoring.logs import LoggedInput, LogReader
from promptreg.authoring.masking import mask
from promptreg.authoring.word_vectors import vectors_by_words
from promptreg.data import as_text
from promptreg.engine.models import ModelPool
from promptreg.errors import ProjectError
from promptreg.formats.fingerprints import default_id
from promptreg.project.documents import to_yaml
from promptreg.project.project import Project

CORE = 20
_TOPIC_SHARE = 0.7  # of the cases; the rest go to labels, languages, lengths and busy topics
_COVERED = 0.92
_SHORTEST_FOR_LANGUAGE = 25
_FEWEST_OF_A_LANGUAGE = 3


class Topic(NamedTuple):
    size: int
    chosen: int
    example: str


class Mined(NamedTuple):
    cases: list[dict[str, Any]]
    topics: list[Topic]
    sampled: int
    covered: int


def variables_of(project: Project, prompt: str, given: dict[str, str]) -> dict[str, str | None]:
    template = project.prompt(prompt).template
    names = template.inputs
    if "" in given and len(names) > 1 and "input" not in names:
        raise ProjectError(f"{prompt} has several variables. Write --field as VARIABLE=FIELD.")
    main = "input" if "input" in names or not names else min(names)
    return dict.fromkeys(sorted(names or {main})) | {name or main: place for name, place in given.items()}


def has_embeddings(project: Project) -> bool:
    return project.config.embeddings in project.config.models or bool(find_spec("sentence_transformers"))


def mine(
    project: Project, prompt: str, reader: LogReader, count: int, size: int, *, masked: bool, by_meaning: bool
) -> Mined:
    suite = project.cases(prompt)
    known = ["\n".join(map(as_text, case.vars.values())) for case in suite.values()]
    with ModelPool(project) as pool:
        if by_meaning:
            pool.embedder().require()
        # Masked before they are embedded, since an endpoint may be somebody else's.
        sampled = [_masked(logged) if masked else logged for logged in reservoir.sample(reader, size)]
        sampled = list({(logged.label, reservoir.sameness(logged.text)): logged for logged in sampled}.values())
        seen = set(map(reservoir.sameness, known))
        texts = [*(logged.text for logged in sampled), *filter(str.strip, known)]
        vectors = np.array(pool.embedder().vectors(texts), dtype=np.float32) if by_meaning else vectors_by_words(texts)
    vectors, existing = vectors[: len(sampled)], vectors[len(sampled) :]
    nearest = (vectors @ existing.T).max(axis=1, initial=0)
    fresh = [
        at
        for at, logged in enumerate(sampled)
        if nearest[at] < _COVERED and reservoir.sameness(logged.text) not in seen
    ]
    if not fresh:
        return Mined([], [], len(sampled), len(sampled))
    inputs = [sampled[at] for at in fresh]
    vectors = vectors[fresh]
    clusters = cluster(vectors, max(1, round(count * _TOPIC_SHARE)))
    texts = [logged.text for logged in inputs]
    kinds: list[list[Any]] = [
        [logged.label for logged in inputs],
        _languages(texts),
        list(map(reservoir.length_band, texts)),
    ]
    chosen = choose(vectors, clusters, kinds, count)
    core = _core(vectors, clusters, chosen)
    topic_of = {member: number for number, members in enumerate(clusters, 1) for member in members}
    cases = [_case(inputs[at], topic_of[at], core=at in core) for at in sorted(chosen, key=topic_of.__getitem__)]
    topics = [Topic(len(members), len(set(chosen) & set(members)), texts[members[0]]) for members in clusters]
    return Mined(_with_distinct_ids(cases, set(suite)), topics, len(sampled), len(sampled) - len(fresh))


def _masked(logged: LoggedInput) -> LoggedInput:
    variables = {name: mask(text) for name, text in logged.vars.items()}
    return LoggedInput(variables, logged.label and mask(logged.label), logged.reference and mask(logged.reference))


def _languages(texts: list[str]) -> list[str | None]:
    """A guess on a short text is often wrong, so a language counts only when several texts are in it."""
    scripts = list(map(reservoir.script, texts))
    guesses = [py3langid.classify(text)[0] if len(text) >= _SHORTEST_FOR_LANGUAGE else None for text in texts]
    seen = Counter(guesses)
    return [
        guess if guess and seen[guess] >= _FEWEST_OF_A_LANGUAGE else None if script == "LATIN" else script
        for guess, script in zip(guesses, scripts, strict=True)
    ]


def _core(vectors: Any, clusters: list[Cluster], chosen: list[int]) -> list[int]:
    """Half for the busiest topics, and half for those least like them."""
    core = [members[0] for members in clusters[: CORE // 2]]
    while len(core) < min(CORE, len(chosen)):
        others = [index for index in chosen if index not in core]
        core.append(others[int(np.argmin((vectors[others] @ vectors[core].T).max(axis=1)))])
    return core


def _case(logged: LoggedInput, topic: int, *, core: bool) -> dict[str, Any]:
    case: dict[str, Any] = {"id": default_id(logged.vars, [])}
    case |= logged.vars if list(logged.vars) == ["input"] else {"vars": logged.vars}
    case |= {"reference": logged.reference} if logged.reference else {}
    case["tags"] = ["mined", "core"] if core else ["mined"]
    return case | {"metadata": {"topic": topic} | ({"label": logged.label} if logged.label else {})}


def _with_distinct_ids(cases: list[dict[str, Any]], taken: set[str]) -> list[dict[str, Any]]:
    """One input can be logged under two labels."""
    for case in cases:
        while case["id"] in taken:
            case["id"] += "+"
        taken.add(case["id"])
    return cases


def case_file(cases: list[dict[str, Any]], *, masked: bool) -> str:
    masking = "Masked by pattern, which is no guarantee" if masked else "Not masked"
    return (
        f"# Mined from a log. {masking}: read them for personal data before you commit.\n"
        "# A case without checks is only watched. Add checks for all of them under `defaults: {assert: [...]}`.\n"
    ) + to_yaml({"cases": cases})
