"""Small promptfoo projects. Each has its files, and for each answer of `shouting` whether its test passes."""


def shouting(call):
    """The last message in capitals, so that an answer tells which message it was for."""
    return call.input.upper()


PROVIDER = "providers:\n  - id: openai:chat:m\n    config: {apiBaseUrl: URL/v1, temperature: 0.2}\n"

INLINE = """\
description: Inline tests
prompts:
  - "Translate to {{ language }}: {{ text }}"
defaultTest:
  vars: {language: French}
  assert:
    - {type: starts-with, value: TRANSLATE}
tests:
  - vars: {text: [one, two]}
    assert:
      - {type: contains, value: ONE}
  - description: Quotes and braces
    vars: {language: German, text: 'say "hi" \\ <b> {x}'}
    assert:
      - {type: icontains-all, value: [german, "<b>"]}
      - {type: not-regex, value: "[a-z]"}
  - vars: {text: three}
    threshold: 0.7
    assert:
      - {type: contains, value: THREE, weight: 3}
      - {type: equals, value: "no"}
  - vars: {text: four}
    assert:
      - {type: levenshtein, value: "TRANSLATE TO FRENCH: FIVE", threshold: 2}
  - vars: {text: "{{ language }} five"}
    assert:
      - {type: contains-any, value: [NOTHING, FRENCH FIVE]}
"""

CHAT = """\
[
  {"role": "system", "content": "You sort {{ kind }}."},
  {"role": "user", "content": "{{ text }}"}
]
"""

CSV = """\
text,kind,__expected,__expected2
plain,mail,PLAIN,
"a, ""quoted"" line",mail,contains: QUOTED,not-icontains: plain
"{""id"": 1}",data,is-json,
订单,mail,is-json,
"""

JSONL = """\
{"vars": {"text": "first\\nsecond", "kind": "lines"}, "assert": [{"type": "regex", "value": "^FIRST\\\\s"}]}
{"vars": {"text": "see {\\"a\\": 1}", "kind": "data"}, "assert": [{"type": "contains-json"}]}
"""

YAML = """\
- vars: {text: file://long.txt, kind: files}
  assert:
    - {type: icontains, value: "{{ kind }}"}
"""

LOOPS = """\
{% for item in items %}{{ loop.index }}={{ item.name }};{% endfor %} {{ items | length }} {{ order | dump }}
---
{% if urgent %}Now: {% else %}Later: {% endif %}{{ order.id }}
"""

LOOP_TESTS = """\
prompts: [file://prompts/two.txt]
tests:
  - vars: {items: [{name: mug}, {name: cap}], order: {id: 7, note: é}, urgent: true}
    assert:
      - {type: contains, value: "2=CAP"}
"""

PROJECTS = {
    "inline": (
        {"promptfooconfig.yaml": INLINE + PROVIDER},
        {
            "TRANSLATE TO FRENCH: ONE": True,
            "TRANSLATE TO FRENCH: TWO": False,
            'TRANSLATE TO GERMAN: SAY "HI" \\ <B> {X}': True,
            "TRANSLATE TO FRENCH: THREE": True,
            "TRANSLATE TO FRENCH: FOUR": False,
            "TRANSLATE TO FRENCH: FRENCH FIVE": True,
        },
    ),
    "files": (
        {
            "promptfooconfig.yaml": "prompts: [file://chat.json]\n"
            + "tests: [file://tests.csv, file://tests.jsonl, 'file://more/*.yaml']\n"
            + PROVIDER,
            "chat.json": CHAT,
            "tests.csv": CSV,
            "tests.jsonl": JSONL,
            "more/one.yaml": YAML,
            "long.txt": "From one of the files.\n",
        },
        {
            "PLAIN": True,
            'A, "QUOTED" LINE': True,
            '{"ID": 1}': True,
            "订单": False,
            "FIRST\nSECOND": True,
            'SEE {"A": 1}': True,
            "FROM ONE OF THE FILES.": True,
        },
    ),
    "nunjucks": (
        {"promptfooconfig.yaml": LOOP_TESTS + PROVIDER, "prompts/two.txt": LOOPS},
        {'1=MUG;2=CAP; 2 {"ID":7,"NOTE":"É"}': True, "NOW: 7": False},
    ),
}
