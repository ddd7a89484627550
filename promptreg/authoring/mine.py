"""From a log to a file of representative cases."""

from collections import Counter
from importlib.util import find_spec
from typing import Any, NamedTuple

import numpy as np
import py3langid

from promptreg.authoring import reservoir
from promptreg.authoring.clusters import Cluster, Vectors, choose, cluster, least_like
from promptreg.authoring.logs import LoggedInput, LogReader
from promptreg.authoring.masking import mask
from promptreg.authoring.word_vectors import vectors_by_words
from promptreg.core.data import as_text, plain
from promptreg.core.documents import to_yaml
from promptreg.core.formats.fingerprints import default_id
from promptreg.engine.models import ModelPool
from promptreg.project.project import Project

CORE = 20  # cases that get the tag `core`
_TOPIC_SHARE = 0.7  # of the cases; the rest go to labels, languages, lengths and busy topics
_COVERED = 0.92  # an input this similar to a case of the suite adds nothing
_SHORTEST_FOR_LANGUAGE = 25  # characters; a guess at the language of a short text is often wrong
_FEWEST_OF_A_LANGUAGE = 3  # texts; fewer may all be wrong guesses


class Topic(NamedTuple):
    """A cluster of logged inputs: how many it has, how many became cases, and the most typical one."""

    size: int
    chosen: int
    example: str


class Mined(NamedTuple):
    """The cases from a log. Of the `sampled` inputs that were looked at, the suite had `covered` already."""

    cases: list[dict[str, Any]]
    topics: list[Topic]
    sampled: int
    covered: int


def has_embeddings(project: Project) -> bool:
    """True if texts can be compared by meaning, through an endpoint or an installed model."""
    return project.config.embeddings in project.config.models or bool(find_spec("sentence_transformers"))


def mine(
    project: Project, prompt: str, reader: LogReader, count: int, size: int, *, masked: bool, by_meaning: bool
) -> Mined:
    """Return `count` cases that stand for `size` random inputs of the log, less those that the suite covers."""
    suite = project.cases(prompt)
    with ModelPool(project) as pool:
        if by_meaning:
            pool.embedder().require()
        drawn = _distinct_inputs(reader, size, masked=masked)
        known = [_own_text(case.vars, reader.defaults) for case in suite.values()]
        texts = [logged.text for logged in drawn] + [text for text in known if text.strip()]
        vectors = np.array(pool.embedder().vectors(texts), dtype=np.float32) if by_meaning else vectors_by_words(texts)
    uncovered = _uncovered(drawn, known, vectors)
    if not uncovered:
        return Mined([], [], len(drawn), len(drawn))
    cases, topics = _representatives([drawn[at] for at in uncovered], vectors[uncovered], count)
    return Mined(_with_distinct_ids(cases, set(suite)), topics, len(drawn), len(drawn) - len(uncovered))


def _own_text(variables: dict[str, Any], defaults: dict[str, Any]) -> str:
    """Return a case's variables as one text, like a logged input's: without those that the log does not give."""
    return "\n".join(as_text(value) for name, value in variables.items() if name not in defaults)


def _distinct_inputs(reader: LogReader, size: int, *, masked: bool) -> list[LoggedInput]:
    """Return random inputs of the log. They are masked before they are embedded, as an endpoint may be anybody's."""
    drawn = reservoir.draw(reader, size)
    if masked:
        drawn = [_masked(logged) for logged in drawn]
    distinct = {(logged.label, reservoir.duplicate_key(logged.text)): logged for logged in drawn}
    return list(distinct.values())


def _masked(logged: LoggedInput) -> LoggedInput:
    variables = {name: mask(text) for name, text in logged.vars.items()}
    label = mask(logged.label) if logged.label else logged.label
    reference = mask(logged.reference) if logged.reference else logged.reference
    return LoggedInput(variables, label, reference)


def _uncovered(drawn: list[LoggedInput], known: list[str], vectors: Vectors) -> list[int]:
    """Return the index of each input that is unlike all known ones. `vectors` has the drawn, and then the known."""
    drawn_vectors = vectors[: len(drawn)]
    known_vectors = vectors[len(drawn) :]
    similarity = (drawn_vectors @ known_vectors.T).max(axis=1, initial=0)
    known_keys = set(map(reservoir.duplicate_key, known))
    return [
        at
        for at, logged in enumerate(drawn)
        if similarity[at] < _COVERED and reservoir.duplicate_key(logged.text) not in known_keys
    ]


def _representatives(
    inputs: list[LoggedInput], vectors: Vectors, count: int
) -> tuple[list[dict[str, Any]], list[Topic]]:
    """Return the cases that stand for the inputs, in the order of their topics, and those topics."""
    clusters = cluster(vectors, max(1, round(count * _TOPIC_SHARE)))
    texts = [logged.text for logged in inputs]
    labels = [logged.label for logged in inputs]
    lengths = [reservoir.length_band(text) for text in texts]
    chosen = choose(vectors, clusters, labels, [_languages(texts), lengths], count)
    core = _core(vectors, clusters, chosen)
    cases = []
    topics = []
    for number, members in enumerate(clusters, 1):
        own = [at for at in chosen if at in members]
        cases += [_case(inputs[at], number, core=at in core) for at in own]
        topics.append(Topic(len(members), len(own), texts[members[0]]))
    return cases, topics


def _languages(texts: list[str]) -> list[str | None]:
    """Return each text's language, where several texts are in it. Else return its script, or None for Latin."""
    guesses = [py3langid.classify(text)[0] if len(text) >= _SHORTEST_FOR_LANGUAGE else None for text in texts]
    seen = Counter(guesses)
    languages: list[str | None] = []
    for text, guess in zip(texts, guesses, strict=True):
        if guess and seen[guess] >= _FEWEST_OF_A_LANGUAGE:
            languages.append(guess)
        else:
            script = reservoir.script(text)
            languages.append(None if script == "LATIN" else script)
    return languages


def _core(vectors: Vectors, clusters: list[Cluster], chosen: list[int]) -> list[int]:
    """Return the inputs to tag `core`: half for the busiest topics, and half that are least like those."""
    core = [members[0] for members in clusters[: CORE // 2]]
    while len(core) < min(CORE, len(chosen)):
        others = [index for index in chosen if index not in core]
        core.append(least_like(vectors, others, core))
    return core


def _case(logged: LoggedInput, topic: int, *, core: bool) -> dict[str, Any]:
    case: dict[str, Any] = {"id": default_id(logged.vars, [])}
    case |= logged.vars if list(logged.vars) == ["input"] else {"vars": logged.vars}
    if logged.reference:
        case["reference"] = logged.reference
    case["tags"] = ["mined", "core"] if core else ["mined"]
    case["metadata"] = {"topic": topic}
    if logged.label:
        case["metadata"]["label"] = logged.label
    return case


def _with_distinct_ids(cases: list[dict[str, Any]], taken: set[str]) -> list[dict[str, Any]]:
    """Return the cases with a + after each id that is taken, since one input can be logged under two labels."""
    for case in cases:
        while case["id"] in taken:
            case["id"] += "+"
        taken.add(case["id"])
    return cases


def case_file(cases: list[dict[str, Any]], defaults: dict[str, Any], *, masked: bool) -> str:
    """Return the text of the file for mined cases. `defaults` are the variables that they share."""
    shared = {"defaults": {"vars": plain(defaults)}} if defaults else {}
    masking = "Masked by pattern, which is no guarantee" if masked else "Not masked"
    return (
        f"# Mined from a log. {masking}: read them for personal data before you commit.\n"
        "# A case without checks is only watched. Add checks for all of them under `defaults: {assert: [...]}`.\n"
    ) + to_yaml({**shared, "cases": cases})
