"""Prompts that are constants in code or keys in data files, read without running anything."""

import ast
import json
import re
import runpy
import shutil
import subprocess
import tomllib

import pytest
from projects import RIGHT

import promptreg
from promptreg.core.errors import ProjectError
from promptreg.prompts.symbols import symbols_of, values
from promptreg.prompts.symbols.javascript import values as javascript

PYTHON = {
    "plain": 'P = "Be {brief}.\\n"',
    "annotated": 'P: str = "Be brief."',
    "concatenated": 'P = ("Be "\n     "brief." + " Now.")',
    "dedented and stripped": 'import textwrap\nP = textwrap.dedent("""\n    Be brief.\n      Now.\n""").strip()',
    "cleaned": 'from inspect import cleandoc\nP = cleandoc("""Be brief.\n    Now.""")',
    "of constants": 'TONE = "brief"\nMOST = 3\nP = f"Be {TONE}, {{in}} {MOST} words. " + TONE',
    "added to": 'P = "Be "\nP += "brief."\nP = P + "\\n" * 2 + "Now."',
    "joined": 'RULES = ["a", "b"]\nP = "\\n- ".join(RULES)',
    "from a class and a table": 'class C:\n    A = "x"\n    B = A + "y"\nT = {"k": C.B}\nP = T["k"]',
    "on one line": 'A = "a"; P = f"{A} b"',
    "after a spread": 'B = {"k": "a"}\nT = {**B, "k": "b"}\nP = T["k"]',
    "changed only under a local name": 'T = {"k": "a"}\ndef f(T):\n    T["k"] = "b"\nP = T["k"]',
    "with NUL characters": 'P = "a\\0b\\0c\\0"',
    "raw": 'P = r"Match \\d+"',
}
JAVASCRIPT = {
    "plain": "const P = 'Be \\'brief\\'\\n\\u00e9\\u{1F600}\\ud83d\\ude00\\x41';",
    "concatenated": 'const P = ("Be " + // why\n  `brief.`);',
    "of constants": "const TONE = 'brief', MOST = 3;\nconst P = `Be ${TONE} in ${MOST} \\` \\${words} \\\nnow`;",
    "trimmed": "const P = `\n  Be brief.\n`.trim();",
    "joined": "const RULES = ['a', 'b'];\nconst P = RULES.join('\\n');",
    "from an object": "const T = {tone: {short: 'brief'}, other() {}};\nconst P = T.tone.short;",
    "after a spread": "const B = {s: 'a'}, O = {...B, s: 'b'};\nO.t = 'c';\nconst P = O.s;",
    "changed only under a local name": "const P = 'a';\nfunction f(P) { P = 'b'; }",
    "raw": "const P = String.raw`Match \\d+`;",
}


def entry(project, file, source, symbol="P", **keys):
    project.write(file, source.encode())
    project.configure(prompts={"p": {"file": file, "symbol": symbol, **keys}})
    return project


def sent(project, **variables):
    return [
        (message["role"], message["content"])
        for message in promptreg.load("p", root=project.folder).render(**variables)
    ]


@pytest.mark.parametrize("source", PYTHON.values(), ids=PYTHON)
def test_a_python_constant_is_what_python_makes_of_it(project, source):
    entry(project, "app.py", source, template="none")
    assert sent(project, input="hi") == [("system", runpy.run_path(project.folder / "app.py")["P"]), ("user", "hi")]


@pytest.mark.skipif(not shutil.which("node"), reason="node is not installed")
@pytest.mark.parametrize("source", JAVASCRIPT.values(), ids=JAVASCRIPT)
def test_a_javascript_constant_is_what_node_makes_of_it(project, source):
    entry(project, "app.js", source, template="none")
    done = subprocess.run(["node", "-e", f"{source}\nconsole.log(JSON.stringify(P))"], capture_output=True, check=True)
    assert sent(project) == [("user", json.loads(done.stdout))]


@pytest.mark.parametrize(
    ("file", "source", "symbol"),
    [
        ("a.py", "from x import tone\nP = f'Be {tone}: {{\"a\": {{{{1}}}}}}'", "P"),
        ("a.py", "tone = 'hidden'\ndef build(tone):\n    return f'Be {tone}: {{\"a\": {{{{1}}}}}}'", "build"),
        (
            "a.py",
            "class A:\n    def go(self, tone):\n        text = f'Be {tone}: {{\"a\": {{{{1}}}}}}'\n        print(text)",
            "A.go.text",
        ),
        (
            "a.py",
            "agent = Agent(tools=[f], instructions=f'Be {tone}: {{\"a\": {{{{1}}}}}}')\nagent.name = 'x'",
            "agent.instructions",
        ),
        ("a.ts", 'export const P: string = `Be ${tone}: {"a": {{1}}}` as const;', "P"),
        ("a.tsx", 'export const p = ({ tone }: Props) => `Be ${tone}: {"a": {{1}}}`;\nconst b = <b />;', "p"),
        ("a.ts", 'export class A { static readonly P = dedent`\n    Be ${tone}: {"a": {{1}}}\n  `; }', "A.P"),
        ("a.py", "def f():\n    tone = g()\n    return f'Be {tone}: {{\"a\": {{{{1}}}}}}'", "f"),
        ("a.js", 'const { tone } = require("x");\nexports.P = `Be ${tone}: {"a": {{1}}}`;', "exports.P"),
        ("a.js", 'const tone = "x";\nfunction f(o) { const { tone } = o; return `Be ${tone}: {"a": {{1}}}`; }', "f"),
        ("a.mjs", 'export default { system: `Be ${tone}: {"a": {{1}}}` };', "default.system"),
    ],
)
def test_any_other_name_in_an_f_string_or_template_literal_is_a_variable(project, file, source, symbol):
    assert sent(entry(project, file, source, symbol), tone="kind") == [("user", 'Be kind: {"a": {{1}}}')]


def test_each_role_can_have_a_symbol_and_a_list_of_messages_is_a_chat(project):
    source = "class S:\n    RULES = 'Be brief.'\n    ASK = 'About {topic}?'\n"
    source += "CHAT = [('system', S.RULES), {'role': 'user', 'content': S.ASK}]"
    for symbol in ({"system": "S.RULES", "user": "S.ASK"}, "CHAT"):
        entry(project, "app.py", source, symbol, template="format")
        assert sent(project, topic="tea") == [("system", "Be brief."), ("user", "About tea?")]


def test_the_code_is_never_run(project):
    entry(project, "app.py", "open('ran', 'w')\nP = 'Be brief.'").cases("a", prompt="p")
    project.check(code=0)
    assert not (project.folder / "ran").exists()


FILES = {
    "app.py": ('import os\n\nOTHER = 1\nP = """\\\nBe helpful.\n\nBe brief.\nBe kind.\n"""\n', "P", 7),
    "pieces.py": ('OTHER = 1\nP = (\n    "Be helpful. "\n    "Be brief. "\n    "Be kind."\n)\n', "P", 4),
    "nested.py": ('RULE = "Be brief."\nOTHER = 1\nP = f"""Be helpful.\n{RULE}\nBe kind."""\n', "P", 1),
    "app.ts": ("const OTHER = 1;\nexport const P = [\n  'Be helpful.',\n  'Be brief.',\n].join('\\n');\n", "P", 4),
    "agents.yaml": (
        "OTHER: 1\nwriter:\n  role: x\n  backstory: >\n    Be helpful.\n    Be brief.\n",
        "writer.backstory",
        6,
    ),
    "agents.json": ('{\n  "OTHER": 1,\n  "all": [\n    {"text": "Be helpful.\\nBe brief."}\n  ]\n}', "all[0].text", 4),
    "agents.toml": (
        'OTHER = 1\n[a]\ntext = "x"\n[writer]\ntext = """\nBe helpful.\nBe brief.\n"""\n',
        "writer.text",
        7,
    ),
}


@pytest.mark.parametrize("file", FILES)
def test_only_an_edit_of_the_prompt_selects_it_and_blame_names_its_real_line(project, file):
    source, symbol, line = FILES[file]
    entry(project, file, source, symbol).cases("a", prompt="p")
    project.release().replace(file, "OTHER", "ANOTHER")
    assert project.check(code=0).prompts == []
    project.replace(file, "Be brief.", "Be BAD.")
    result = project.check("--blame", code=1)
    (hunk,) = result.run["prompts"][0]["blame"]["hunks"]
    assert (hunk["path"], hunk["line"]) == (file, line)
    assert f"@@ {file}:{line} @@" in project.run("diff", code=0).out


@pytest.mark.parametrize(
    ("file", "source", "symbol", "said"),
    [
        ("a.py", "PROMPT = 'x'", "PROMT", r'a.py:1: there is no symbol "PROMT". Did you mean "PROMPT"'),
        ("a.py", "\nP = 'x", "P", r"a.py:2: bad Python"),
        ("a.py", "\nP = open('p.txt').read()", "P", r"a.py:2: P depends on `open.*under `apps`"),
        ("a.py", "P = f'{user.name}'", "P", r"a.py:1: P depends on `user.name`"),
        ("a.py", "P = f'{total:.2f}'", "P", r"a.py:1: P depends on how `total` is formatted"),
        ("a.py", "P = 'a'\nif X:\n    P += 'b'", "P", r"a.py:3: P depends on whether and how P is changed"),
        ("a.py", "L = ['a']\nL.append(x)\nP = ''.join(L)", "P", r"a.py:2: .*how L is changed"),
        ("a.py", "T = {'k': 'a'}\nT['k'] = x", "T.k", r"a.py:2: .*how T is changed"),
        ("a.py", "P = 'a'\ndef f():\n    global P\n    P = 'b'", "P", r"a.py:3: .*how P is changed"),
        ("a.py", "from b import P", "P", r'a.py:1: there is no symbol "P"'),
        ("a.py", "P = ['a']", "P", r"a.py:1: P is empty, or is neither a text nor a list of messages"),
        ("a.ts", "\nconst P = `a ${f()}`;", "P", r"a.ts:2: P depends on `f\(\)`"),
        ("a.ts", "let P = 'a';\nif (x) P += 'b';", "P", r"a.ts:2: .*how P is changed"),
        ("a.ts", "const A = B, B = A, P = A;", "P", r"a.ts:1: P depends on itself"),
        ("a.js", "\n\nconst P = ;", "P", r"a.js:3: this does not parse"),
        ("a.toml", "a = 1\nb = ", "a", r"a.toml:2: bad TOML"),
        ("a.yaml", "a: {b: x}", "a.c", r'a.yaml:1: there is no symbol "a.c". Did you mean "a.b"'),
        ("a.go", "const P = 1", "P", r"a.go:1: symbols are read from .py"),
        ("a.py", "P = 'x'", None, r"promptreg.yaml:\d+: say which name in a.py is the prompt"),
        ("a.py", "P = 'x'", {"sytem": "P"}, r'promptreg.yaml:\d+: "symbol" is a name'),
    ],
)
def test_what_cannot_be_read_is_an_error_with_its_line_and_what_to_do(project, file, source, symbol, said):
    entry(project, file, source, symbol).cases({"input": "a", "assert": RIGHT}, prompt="p")
    assert re.search(said, project.run("check", code=2).out)


@pytest.mark.parametrize(
    ("file", "source", "symbol", "line"),
    [
        ("a.py", "\nR = make()\nP = f'Rules: {R}'", "P", 2),
        ("a.py", "R = 'a'\nif X: R += 'b'\ndef f():\n    return f'{R}'", "f", 2),
        ("a.py", "R = ['a']\nP = f'{R}'", "P", 2),
        ("a.py", "class C:\n    N = 2 * 5\n    P = f'{N}'", "C.P", 2),
        ("a.py", "R = make()\nM = [{'role': 'system', 'content': R}]", "M", 1),
        ("a.py", "D = {'p': 'a',\n**other}", "D.p", 2),
        ("a.py", "D = {'p': 'a',\nkey: 'b'}", "D.p", 2),
        ("a.py", "D = {'p': 'a'}\ndef f():\n    D['p'] = 'b'", "D.p", 3),
        ("a.py", "D = {'a': {'p': 'a'}}\nD['a'].update(x)", "D.a.p", 2),
        ("a.py", "class C:\n    R = 'a'\n    def __init__(self): self.R = 'b'", "C.R", 3),
        ("a.py", "class C:\n    def a(self): self.R = 'a'\n    def b(self): self.R += 'b'", "C.R", 2),
        ("a.py", "class C:\n    R = 'a'\nsetattr(C, 'R', 'b')", "C.R", 3),
        ("a.py", "try:\n    from b import P\nexcept ImportError:\n    P = 'a'", "P", 2),
        ("a.py", "P = 'a'\nfrom b import *", "P", 2),
        ("a.js", "\nconst R = make();\nconst P = `${R}`;", "P", 2),
        ("a.js", "const { R } = make();\nconst P = `${R}`;", "P", 2),
        ("a.js", "const R = make();\nconst f = (a = R) => `${R}`;", "f", 1),
        ("a.js", "let n = 1;\nn++;\nconst P = `${n}`;", "P", 2),
        ("a.js", "const O = {s: 'a',\n...other};", "O.s", 2),
        ("a.js", "const O = Object.assign({s: 'a'},\nother);", "O.s", 2),
        ("a.js", "const O = {s: 'a'};\nO['s'] = 'b';", "O.s", 2),
        ("a.ts", "const O = {s: 'a'};\n(O as any)[key] = 'b';", "O.s", 2),
        ("a.js", "const O = {s: 'a'};\nObject.assign(O, other);", "O.s", 2),
        ("a.js", "const M = [{role: 'user', content: 'a'}];\nM[0].content = 'b';", "M", 2),
        ("a.js", "let P = 'a';\n({ P } = other);", "P", 2),
        ("a.js", "class C { R = 'a';\nconstructor() { this.R = 'b'; } }", "C.R", 2),
        ("a.js", "module.exports = {s: 'a'};\nif (x) module.exports.s = 'b';", "exports.s", 2),
    ],
)
def test_a_value_that_is_computed_or_may_be_replaced_is_an_error(file, source, symbol, line):
    with pytest.raises(ProjectError, match=f"{file}:{line}: {symbol} depends on"):
        symbols_of(file, source).value(symbol)


OTHERS_YAML = """\
bucket: !Ref Bucket
emoji: !!python/name:material.emoji.twemoji
joined: !Join [",", [a, {b: c}]]
image: {{ .Values.image }}
twice: a
twice: b
agent:
  key: !secret KEY
  rules: Be brief. #1 rule
"""


def test_what_only_another_program_can_read_stops_no_other_symbol():
    symbols = symbols_of("stack.yaml", OTHERS_YAML)
    assert symbols.value("agent.rules").text == "Be brief."
    for name, said in {
        "agent.key": "8: .* !secret as a tag",
        "joined.0": "3: .* !Join",
        "twice": "6: .* repeated",
    }.items():
        with pytest.raises(ProjectError, match=f"stack.yaml:{said}"):
            symbols.value(name)


def doubling(first, line):
    return first + "".join(line.format(new=f"A{n + 1}", old=f"A{n}") for n in range(40)) + "P = A40\n"


TOO_LONG = "P makes more than 16,000,000 characters"
TOO_MUCH_WORK = "P takes more than 5,000 steps"
TOO_DEEP = "nested more than 64 deep"
TOO_DEEP_CODE = "nested too deeply for the limit of"
NOT_WORKED_OUT = "cannot be read without running the code"
PAST_A_LIMIT = {
    "repeated": ("a.py", 'P = "x"*999*999*999*999', TOO_LONG),
    "repeated once": ("a.py", 'P = "x" * 999999999999', TOO_LONG),
    "added": ("a.py", 'A = "x"*9000*999\nP = A + A', TOO_LONG),
    "replaced": ("a.py", 'A = "x"*999*99\nP = A.replace("x", A)', TOO_LONG),
    "joined": ("a.py", 'A = "x"*999*999\nP = A.join([' + '"a",' * 99 + "])", TOO_LONG),
    "listed": ("a.py", 'A = "x"*999*999\nP = [' + "A," * 99 + "]", TOO_MUCH_WORK),
    "doubled": ("a.py", doubling('A0 = ""\n', "{new} = {old} + {old}\n"), TOO_MUCH_WORK),
    "doubled list": ("a.py", doubling("A0 = []\n", "{new} = [{old}, {old}]\n"), TOO_MUCH_WORK),
    "percent": ("a.py", 'P = "%999999999999s" % "x"', NOT_WORKED_OUT),
    "width": ("a.py", 'A = "x"\nP = f"{A:999999999999}"', NOT_WORKED_OUT),
    "padded": ("a.py", 'P = "x".ljust(999999999999)', NOT_WORKED_OUT),
    "long sum": ("a.py", "P = " + '"x" + ' * 20_000 + '"x"', TOO_DEEP_CODE),
    "many signs": ("a.py", "P = " + "-" * 20_000 + "1", TOO_DEEP_CODE),
    "many brackets": ("a.py", "P = " + "[" * 5000 + "]" * 5000, "too many nested parentheses"),
    "js doubled": ("a.js", doubling('const A0 = "x", ', "{new} = `${{{old}}}${{{old}}}`, "), TOO_MUCH_WORK),
    "js repeat": ("a.js", 'const P = "x".repeat(999999999999)', NOT_WORKED_OUT),
    "js padStart": ("a.js", 'const P = "x".padStart(999999999999)', NOT_WORKED_OUT),
    "js objects": ("a.js", "const P = " + "{a: " * 2000 + '"x"' + "}" * 2000, TOO_DEEP_CODE),
    "js arrows": ("a.js", "const P = " + "() => " * 2000 + '"x"', TOO_DEEP_CODE),
    "toml lists": ("a.toml", "P = " + "[" * 5000 + "]" * 5000, TOO_DEEP),
    "toml keys": ("a.toml", "P" + ".a" * 1500 + ' = "x"', TOO_DEEP),
    "toml number": ("a.toml", "P = " + "9" * 5000, "4300 digits"),
    "json": ("a.json", '{"P": ' + "[" * 5000 + "]" * 5000 + "}", TOO_DEEP),
    "yaml": ("a.yaml", "P: " + "[" * 5000 + "]" * 5000, TOO_DEEP),
    "yaml aliases": ("a.yaml", "a: &a0 x\n" + "".join(f"b{n}: &a{n + 1} [*a{n}]\n" for n in range(1200)), TOO_DEEP),
}


@pytest.mark.parametrize("name", PAST_A_LIMIT)
def test_a_symbol_past_a_limit_is_an_error_that_names_it(monkeypatch, name):
    file, source, problem = PAST_A_LIMIT[name]
    monkeypatch.setattr(values, "MAX_EXPRESSIONS", 5000)
    with pytest.raises(ProjectError, match=problem):
        symbols_of(file, source).value("P")


@pytest.mark.parametrize(
    ("file", "module", "parser"), [("m.py", ast, "parse"), ("m.js", javascript, "parse"), ("m.toml", tomllib, "loads")]
)
def test_a_file_is_parsed_once_for_all_its_symbols(project, monkeypatch, file, module, parser):
    keyword = "const " if file.endswith(".js") else ""
    source = "".join(f'{keyword}P{n} = "Say {n}."\n' for n in range(20))
    project.write(file, source.encode())
    project.configure(prompts={f"p{n}": {"file": file, "symbol": f"P{n}"} for n in range(20)})
    parse = getattr(module, parser)
    parses = []

    def counting(*args, **named):
        if source in args:
            parses.append(args)
        return parse(*args, **named)

    monkeypatch.setattr(module, parser, counting)
    for n in range(20):
        promptreg.load(f"p{n}", root=project.folder)
    assert len(parses) == 1
