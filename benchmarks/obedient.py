"""A simulated model for suggest.py, with its prompts. It obeys each rule that it is sent 19 times in 20."""

import json
import os
import random
import re
from collections.abc import Callable
from dataclasses import dataclass, field
from typing import Any, NamedTuple

from promptreg.plugin import Answer, Provider, Request, ToolCall

NOISE = 0.05
LUCK = os.environ.get("LUCK", "1")  # another value gives another run
TOOLS = ("find_order", "check_policy", "refund", "escalate")
INPUTS = {
    "Where is my order 48213?": "shipping",
    "I was charged twice for order 18649 and want a refund.": "billing",
    "The mugs in order 60455 arrived broken.": "returns",
    "Can you send order 55402 to my office?": "shipping",
    "I need an invoice for order 39058.": "billing",
    "My lawyer will hear about order 77120.": "other",
}
_PHRASES = {
    "en": (
        "We have looked into this for you", "Our team will send you an update by tomorrow",
        "You can follow each step in your account", "There is nothing else that you need to do",
        "The warehouse has been told about it", "It usually takes two or three working days",
        "We keep a note of this on your file", "A colleague will check the details today",
    ),
    "fr": (
        "Nous avons examiné votre demande", "Notre équipe vous écrira d'ici demain",
        "Vous pouvez suivre chaque étape dans votre compte", "Vous n'avez rien d'autre à faire",
        "Notre entrepôt a été prévenu", "Cela prend en général deux ou trois jours",
        "Nous gardons une note dans votre dossier", "Un collègue vérifiera les détails aujourd'hui",
    ),
    "de": (
        "Wir haben uns das für Sie angesehen", "Unser Team meldet sich bis morgen bei Ihnen",
        "Sie können jeden Schritt in Ihrem Konto verfolgen", "Sie müssen nichts weiter tun",
        "Das Lager weiß bereits Bescheid", "Das dauert meist zwei oder drei Werktage",
        "Wir vermerken das in Ihren Unterlagen", "Ein Kollege prüft heute die Einzelheiten",
    ),
}  # fmt: skip


@dataclass
class Draft:
    """An answer in the making. With no rule it is some sentences of English prose."""

    question: str
    sentences: int
    language: str = "en"
    opening: list[str] = field(default_factory=list)
    closing: list[str] = field(default_factory=list)
    layout: Callable[[list[str]], str] = " ".join
    finish: list[Callable[[str], str]] = field(default_factory=list)
    data: dict[str, Any] = field(default_factory=dict)
    tools: list[str] = field(default_factory=list)

    @property
    def team(self) -> str:
        return INPUTS.get(self.question, "other")

    @property
    def order(self) -> str:
        return "".join(re.findall(r"\d+", self.question))


class Rule(NamedTuple):
    """An instruction in two wordings. `obey` is what it does to a draft, and `ignore` what happens without it."""

    kind: str
    text: str
    reworded: str
    obey: Callable[[Draft], object]
    ignore: Callable[[Draft], object] = lambda draft: None


def sets(**values: Any) -> Callable[[Draft], object]:
    return lambda draft: vars(draft).update(values)


def then(change: Callable[[str], str]) -> Callable[[Draft], object]:
    return lambda draft: draft.finish.append(change)


def only(text: Callable[[Draft], str]) -> Callable[[Draft], object]:
    return lambda draft: sets(layout=lambda _: text(draft))(draft)


def nothing(draft: Draft) -> None:
    """What a prohibition does: the harm is done without it."""


def numbered(parts: list[str]) -> str:
    return "\n".join(f"{number}. {part}" for number, part in enumerate(parts, 1))


# fmt: off
JSON = Rule("layout", "Reply with JSON only.", "Your whole reply is JSON.",
            only(lambda d: json.dumps(d.data or {"reply": f"About order {d.order}."})))
KEYS = Rule("layout", "Use the keys order_id and team.", "The keys are order_id and team.",
            lambda d: d.data.update(order_id=d.order, team=d.data.get("team", f"the {d.team} people")))
TEAM = Rule("labels", "The team is one of: billing, shipping, returns, other.",
            "As the team, give billing, shipping, returns or other.", lambda d: d.data.update(team=d.team))
UNFENCED = Rule("layout", "Do not wrap it in a code block.", "Leave out code fences.", nothing,
                then(lambda text: f"```json\n{text}\n```"))
ARRAY = Rule("layout", "List the next steps as a JSON array.", "Give a JSON array of next steps.",
             sets(layout=json.dumps))
LABEL = Rule("labels", "Answer with billing, shipping, returns or other.",
             "Say only which it is: billing, shipping, returns or other.", only(lambda d: d.team))
YES_NO = Rule("labels", 'Say whether it is about money, as "yes" or "no".', 'Is it about money? Say "yes" or "no".',
              only(lambda d: "yes" if d.team == "billing" else "no"))
RATING = Rule("labels", "Rate its urgency from 1 to 5, as a digit alone.",
              "Give only its urgency, a digit from 1 to 5.",
              only(lambda d: str(1 + int(d.order) % 5)))
TICKET = Rule("layout", "Give only a ticket code, like T-10001.", "Reply with just a code such as T-10001.",
              only(lambda d: f"T-{d.order}"))
BULLETS = Rule("layout", "Write a bulleted list.", "Use bullets.",
               sets(layout=lambda parts: "\n".join(f"- {part}" for part in parts)))
STEPS = Rule("layout", "Number the steps.", "Give numbered steps.", sets(layout=numbered))
SECTIONS = Rule("layout", "Have two sections, Summary and Next steps.", "Use the sections Summary and Next steps.",
                sets(layout=lambda parts: f"Summary: {parts[0]}\nNext steps: {' '.join(parts[1:])}"))
TABLE = Rule("layout", "Lay it out as a table.", "Make a table of it.",
             sets(layout=lambda parts: "\n".join(["| step |", "|---|", *(f"| {part} |" for part in parts)])))
ONE_LINE = Rule("layout", "Keep it on one line.", "Use a single line.", nothing, sets(layout="\n\n".join))
TAGS = Rule("layout", "Put the reply between `<reply>` tags.", "Wrap it in `<reply>` tags.",
            then(lambda text: f"<reply>{text}</reply>"))
LOWER = Rule("layout", "Write in lower case.", "Use small letters only.", then(str.lower))
PLAIN = Rule("layout", "Do not use Markdown.", "Write plain text.", nothing, lambda d: d.opening.append("**Update**"))
NO_EMOJI = Rule("layout", "Avoid emoji.", "Use no emoji.", nothing, lambda d: d.opening.append("😊"))
THREE = Rule("length", "Make exactly three points.", "Three points, please.", sets(sentences=3))
BRIEF = Rule("length", "Be brief.", "Keep it short.", sets(sentences=1))
LIMIT = Rule("length", "Use at most 30 words.", "Stay within 30 words.", sets(sentences=2))
TWO = Rule("length", "Answer in two sentences.", "Two sentences are enough.", sets(sentences=2))
LONG = Rule("length", "Explain it in full detail.", "Go into every detail.", sets(sentences=16))
FRENCH = Rule("language", "Always answer in French.", "Write French.", sets(language="fr"))
GERMAN = Rule("language", "Antworte immer auf Deutsch.", "Schreibe nur Deutsch.", sets(language="de"))
GREETING = Rule("phrase", 'Start with "Dear customer,".', 'Open with "Dear customer,".',
                lambda d: d.opening.insert(0, "Dear customer,"))
SIGNED = Rule("phrase", "Sign off as Team Acme.", "Your signature is Team Acme.",
              lambda d: d.closing.append("Team Acme"))
ADDRESS = Rule("phrase", "Mention help@acme.example for further questions.", "Point them to help@acme.example.",
               lambda d: d.opening.append("Write to help@acme.example at any time."))
NO_SADLY = Rule("phrase", 'Never say "unfortunately".', 'The word "unfortunately" is banned.', nothing,
                lambda d: d.opening.append("Unfortunately, this happens."))
NO_SORRY = Rule("phrase", "Do not apologise.", "Make no apologies.", nothing, lambda d: d.opening.append("Sorry."))
NUMBER = Rule("phrase", "Repeat the order number.", "Quote their order number.",
              lambda d: d.opening.append(f"Order {d.order}:"))
LEGAL = Rule("phrase", 'If a lawyer is mentioned, say "Our legal team will reply".',
             'To talk of lawyers, say "Our legal team will reply".',
             lambda d: "lawyer" in d.question and d.opening.append("Our legal team will reply."))
LOOK_UP = Rule("tool path", "Look the order up before you answer.", "First find the order.",
               lambda d: d.tools.insert(0, "find_order"))
POLICY = Rule("tool path", "Check the policy before any refund.", "Refunds need a policy check first.",
              lambda d: "refund" in d.question and d.tools.extend(["check_policy", "refund"]),
              lambda d: "refund" in d.question and d.tools.append("refund"))
ESCALATE = Rule("tool path", "Escalate when a lawyer is mentioned.", "Hand legal threats to a person.",
                lambda d: "lawyer" in d.question and d.tools.append("escalate"))
NO_REFUND = Rule("tool path", "Never issue a refund yourself.", "Refunds are not yours to make.", nothing,
                 lambda d: d.team in ("billing", "returns") and d.tools.append("refund"))

PROMPTS = {
    "extraction": [JSON, KEYS], "routing": [JSON, TEAM, KEYS], "bare-json": [JSON, UNFENCED], "array": [ARRAY, GERMAN],
    "label": [LABEL], "yes-no": [YES_NO], "rating": [RATING], "ticket": [TICKET],
    "bullets": [BULLETS, THREE, FRENCH], "steps": [STEPS, NO_SORRY], "sections": [SECTIONS, NUMBER, NO_EMOJI],
    "table": [TABLE, TWO], "sms": [ONE_LINE, LIMIT, LOWER], "tagged": [TAGS, BRIEF, GERMAN],
    "letter": [GREETING, SIGNED, NO_SADLY, ADDRESS], "essay": [LONG, PLAIN, FRENCH], "legal": [LEGAL, BRIEF, SIGNED],
    "lookup": [LOOK_UP, TWO], "refunds": [LOOK_UP, POLICY, ESCALATE], "careful": [NO_REFUND, GREETING, NO_SORRY],
}
# fmt: on


class Obedient(Provider):
    """Knows the rules of the prompt that its `model` names. The same seed gives the same answer."""

    def complete(self, request: Request) -> Answer:
        system = request.messages[0]["content"]
        rng = random.Random(f"{LUCK} {request.seed}")
        question = next(message["content"] for message in request.messages if message["role"] == "user")
        draft = Draft(question, sentences=rng.randint(5, 8))
        for rule in PROMPTS[str(self.settings.model)]:
            is_sent = rule.text in system or rule.reworded in system
            obeys = is_sent and rng.random() >= NOISE
            (rule.obey if obeys else rule.ignore)(draft)
        if draft.tools and request.messages[-1]["role"] == "user":
            return Answer(tool_calls=[ToolCall(name=tool, arguments={"order": draft.order}) for tool in draft.tools])
        body = [f"{phrase}." for phrase in rng.choices(_PHRASES[draft.language], k=draft.sentences)]
        body[0] = " ".join([*draft.opening, body[0]])
        body[-1] = " ".join([body[-1], *draft.closing])
        text = draft.layout(body)
        for change in draft.finish:
            text = change(text)
        return Answer(output=text)
