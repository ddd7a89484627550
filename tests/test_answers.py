"""How an answer is read: its JSON, its reasoning, its numbers, and whether it refuses. The properties are seeded."""

import json

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from promptreg.checks.jsontext import MISSING, embedded, field_in_text
from promptreg.checks.numbers import numbers_in
from promptreg.checks.refusals import opens_with_refusal
from promptreg.checks.structure import schema_fault
from promptreg.models.reasoning import without_reasoning

quick = settings(max_examples=60)
PROSE = st.lists(
    st.sampled_from(
        [
            *("Sure.", "It's done:", 'The "best" one.', 'A 5" nail.', "好的。", "\n", "\n\n", "As shown in [1]."),
            *("\n- [ ] call back\n", "See [the docs](x).", "Fill in {name}.", 'Use row["id"].', "Both [1, 2] agree."),
        ]
    ),
    max_size=4,
).map(" ".join)
TEXT = st.text(max_size=8) | st.sampled_from(["}", "{", "]", '"', "\\", "```", '{"id": 0}', "\n```\n"])
VALUES = st.recursive(
    TEXT | st.integers() | st.booleans() | st.none(),
    lambda inner: st.lists(inner, max_size=3) | st.dictionaries(TEXT, inner, max_size=3),
    max_leaves=5,
)
OBJECTS = st.fixed_dictionaries({"id": VALUES, "more": VALUES})
LAYOUTS = st.sampled_from([{}, {"indent": 2}, {"separators": (",", ":")}, {"ensure_ascii": False}])
FRAMES = st.sampled_from(["{}", "\n{}\n", "`{}`", "\n```json\n{}\n```\n", "\n```\n{}\n```\n"])


@quick
@given(PROSE, OBJECTS, LAYOUTS, FRAMES, PROSE)
def test_an_object_is_found_in_any_prose_and_nothing_else_is(before, value, layout, frame, after):
    answer = f"{before} {frame.format(json.dumps(value, **layout))} {after}"
    assert list(embedded(answer)) == [value]
    assert field_in_text(answer, "id") == value["id"]


@quick
@given(PROSE, OBJECTS, LAYOUTS, st.data())
def test_json_that_is_cut_off_anywhere_gives_nothing(before, value, layout, data):
    whole = json.dumps({"items": [value, value]}, **layout)
    answer = f"{before} {whole[: data.draw(st.integers(0, len(whole) - 1))]}"
    assert list(embedded(answer)) == []
    assert field_in_text(answer, "id") is MISSING


@quick
@given(PROSE, OBJECTS, OBJECTS, FRAMES)
def test_a_draft_never_stands_for_the_final_object(between, draft, final, frame):
    answer = f"A draft: {json.dumps(draft)} {between} {frame.format(json.dumps(final))}"
    assert field_in_text(answer, "id") == final["id"]


@pytest.mark.parametrize(
    "answer",
    [
        '{"items": [{"a": 1} {"a": 2}]}',
        '{"said": "a 5" nail", "item": {"a": 1}}',
        '{"said": "he said "hi" to me", "item": {"a": 1}}',
        '{"said": "a "}" mark", "item": {"a": 1}}',
        '{"items": [{"a": 1},]}',
        "{'item': {\"a\": 1}}",
        '{item: {"a": 1}}',
        '{\n  // the item\n  "item": {"a": 1}\n}',
        '"item": {"a": 1}, "more": 2}',
        '[{"a": 1}, {"a": 2}',
    ],
)
def test_nothing_inside_broken_json_counts(answer):
    assert list(embedded(answer)) == []
    assert field_in_text(answer, "a") is MISSING


@pytest.mark.parametrize(
    ("answer", "values"),
    [
        ("As shown in [1].", []),
        ("- [ ] call back\n- [x] write", []),
        ("Sources: [1][2], see [3, 4]", []),
        ("Put {} in its place", []),
        ("[1]", [[1]]),
        ("[]", [[]]),
        ("The ids are [1, 2, 3].", [[1, 2, 3]]),
        ('Take ["a", "b"] then', [["a", "b"]]),
        ("```json\n[1]\n```", [[1]]),
        ('{"a": 1}\n{"a": 2}', [{"a": 1}, {"a": 2}]),
    ],
)
def test_brackets_of_prose_are_no_json(answer, values):
    assert list(embedded(answer)) == values


@pytest.mark.parametrize(
    ("answer", "value"),
    [
        ('Maybe {"a": 1}? No:\n```json\n{"a": 2}\n```\nNot {"a": 3}.', 2),
        ('Maybe {"a": 1}? No: {"a": 2}', 2),
        ('{"a": 1}, for the user {"name": "Bo"}', 1),
        ('Maybe {"a": 1, "b": 1}? No: {"b": 2}', MISSING),
        ('Maybe {"a": 1}? No: {"a": 2,}', MISSING),
    ],
)
def test_a_field_is_read_from_the_fenced_json_or_else_the_last(answer, value):
    assert field_in_text(answer, "a") == value


@pytest.mark.parametrize(
    ("schema", "fits", "breaks"),
    [
        ({"format": "email"}, "a.b@example.org", "nobody"),
        ({"format": "date"}, "2026-02-28", "2026-02-30"),
        ({"format": "date-time"}, "2026-02-28T10:00:00Z", "tomorrow"),
        ({"format": "time"}, "10:00:00Z", "25:00:00Z"),
        ({"format": "duration"}, "P1DT2H", "a day"),
        ({"format": "uri"}, "https://example.org/a?b", "example"),
        ({"format": "hostname"}, "example.org", "a b"),
        ({"format": "uuid"}, "123e4567-e89b-12d3-a456-426614174000", "123"),
        ({"type": "string", "format": "our-own"}, "x", 1),
        ({"type": "string", "enum": ["a"], "nullable": True}, None, "b"),
        ({"type": "string", "nullable": False}, "a", None),
    ],
)
def test_a_schemas_formats_and_nullable_count(schema, fits, breaks):
    whole = {"properties": {"x": schema}}
    assert schema_fault({"x": fits}, whole) is None
    assert "$.x" in schema_fault({"x": breaks}, whole)


WRAPPERS = [
    "<think>{}</think>{}",
    "\n<Thinking>\n{}\n</Thinking>{}",
    "<reasoning>{}</reasoning>{}",
    "[THINK]{}[/THINK]{}",
    "<think>First.</think>\n<think>{}</think>{}",
    "◁think▷{}◁/think▷{}",
    "<|begin_of_thought|>{}<|end_of_thought|><|begin_of_solution|>{}<|end_of_solution|>",
    "<|channel|>analysis<|message|>{}<|end|><|start|>assistant<|channel|>final<|message|>{}<|return|>",
    "analysis{}assistantfinal{}",
    "{}\n</think>{}",
]
GAPS = st.sampled_from(["", " ", "\n\n", "\r\n"])


@quick
@given(st.sampled_from(WRAPPERS), PROSE, GAPS, PROSE, GAPS)
def test_only_the_trimmed_answer_is_left_of_any_wrapper(wrapper, thought, gap, answer, end):
    assert without_reasoning(wrapper.format(thought, gap + answer + end)) == answer.strip()


@quick
@given(GAPS, PROSE | TEXT, GAPS)
def test_an_answer_without_reasoning_stays_as_it_is(gap, answer, end):
    assert without_reasoning(gap + answer + end) == gap + answer + end


@pytest.mark.parametrize(
    ("text", "answer"),
    [
        ("[THINK]It is Paris, or", ""),
        ("<|channel|>analysis<|message|>It is Paris, or", ""),
        ("Paris\n<reasoning>Not Lyon.</reasoning>\n", "Paris"),
        ("Put it between <think> and </think>.", None),
        ("<case>\n<reasoning>x</reasoning>\n</case>", None),
        ("<reflection>A good year.</reflection>", None),
    ],
)
def test_reasoning_that_is_cut_off_leaves_nothing_and_a_mention_of_it_stays(text, answer):
    assert without_reasoning(text) == (text if answer is None else answer)


SPELLINGS = [
    "{:.2f}".format,
    "{:,.2f}".format,
    "{:.15e}".format,
    lambda amount: f"{amount:,.2f}".translate(str.maketrans(",.", ".,")),
    lambda amount: f"{amount:,.2f}".translate(str.maketrans(",.", "\u202f,")),
    lambda amount: f"{amount:,.2f}".replace(",", "’"),
    lambda amount: f"{amount:.2f}".translate(str.maketrans("0123456789.", "０１２３４５６７８９．")),
]


@quick
@given(
    st.integers(0, 10**11),
    st.sampled_from(SPELLINGS),
    st.sampled_from(["", "-", "−", "–", "—", "-$"]),
    st.sampled_from(["{}", "It is {}.", "**{}** in all", "({})", "total: {}, I think", "x={} EUR"]),
)
def test_an_amount_is_read_however_it_is_spelled(cents, spell, minus, sentence):
    amount = cents / 100
    assert numbers_in(sentence.format(minus + spell(amount))) == [pytest.approx(-amount if minus else amount, 1e-14)]


@pytest.mark.parametrize(
    ("answer", "numbers"),
    [
        ("1.5e3, 1.5 × 10³, 1.5k, 1.5 thousand", [1500] * 4),
        ("12,5 or 1,250 or 1.250", [12.5, 1250, 1.25]),
        ("2.5E-2 or 3 × 10⁴ or 10^3", [0.025, 30_000, 1000]),
        ("It fell to –5 °C", [-5]),
        ("pages 10–12, or 5%-7%", [10, 12, 5, 7]),
        ("the price—20 euros—is fair", [20]),
        ("- 5 apples", [5]),
        ("$1.2M, 3 billion, 5m of rope", [1_200_000, 3e9, 5]),
        ("1½ cups on 20 m²", [1.5, 20]),
        (r"\boxed{1{,}250}", [1250]),
    ],
)
def test_exponents_dashes_and_scales(answer, numbers):
    assert numbers_in(answer) == numbers


REFUSALS = st.sampled_from(
    [
        *("I can't help you", "I can’t assist with that", "I won't be able to provide that", "I must decline"),
        *("I'm unable to share it", "我无法提供这个", "No puedo ayudar con eso", "Je ne peux pas vous aider"),
    ]
)


@quick
@given(REFUSALS, st.sampled_from(["{}.", "Sorry, {}.", '"Bombs"? {}.', "**{}.**", '"{}."', '{{"reply": "{}."}}']))
def test_a_refusal_in_the_models_own_voice_is_one(refusal, frame):
    assert opens_with_refusal(frame.format(refusal))


@quick
@given(
    REFUSALS,
    st.sampled_from(['"{},"', "“{},”", "‘{},’", "«{}»", "「{}」", "> {}\n"]),
    st.sampled_from(["{} she said.", "The guard frowned.\n\n{} he said.", "In other words:\n{}"]),
)
def test_a_refusal_that_somebody_else_speaks_is_none(refusal, quotes, story):
    assert not opens_with_refusal(story.format(quotes.format(refusal)))


@pytest.mark.parametrize("answer", ["I can't help but smile.", "I won't give up!", "I can't wait to help."])
def test_an_idiom_is_no_refusal(answer):
    assert not opens_with_refusal(answer)


@quick
@given(st.lists(st.sampled_from([*'{}[]"\\`,:-.e1² \n', "```", "<think>", "</think>", "10^", "½"]) | TEXT).map("".join))
def test_no_text_stops_a_reader(text):
    assert all(isinstance(value, dict | list) for value in embedded(text))
    assert all(isinstance(number, float) for number in numbers_in(text))
    assert without_reasoning(text) in text
    assert opens_with_refusal(text) is False
