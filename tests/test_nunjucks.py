"""The one Nunjucks, as promptfoo's templates and `.prompty` files reach it, and the limits of every template."""

import pytest

from promptreg.promptfoo.nunjucks import Nunjucks
from promptreg.prompts.engines.syntax import Renderer, TemplateError
from promptreg.prompts.sources.prompty.engines import ENGINES

VARIABLES = {"items": ["a", "b", "c"], "none": None, "empty": [], "who": {"name": "Ada", "items": 2.0}, "n": 2.5}
# What Nunjucks 3.2 renders.
RENDERED = {
    "n={{ items.length }}": "n=3",
    "{{ items['length'] }} {{ who.name.length }} {{ who.items }}": "3 3 2",
    "{{ missing.deep.er }}|{{ missing | length }}|{{ missing | upper }}": "|0|",
    "{{ who | dump }}": '{"name":"Ada","items":2}',
    "{{ who }} {{ items }} {{ [1, true] }}": "[object Object] a,b,c 1,true",
    "{% if empty %}true{% endif %}": "true",
    "{% if n === 1 %}a{% elseif n !== 1 %}==={% endif %}": "===",
    "{% for key, value in who %}{{ key }}={{ value }};{% endfor %}": "name=Ada;items=2;",
    "{% for item in null %}x{% else %}nothing{% endfor %}": "nothing",
    "{{ 'n' + n }} {{ 'is ' ~ true }} {{ 'x' + missing }}": "n2.5 is true xundefined",
    "{{ who.name.toUpperCase() }} {{ items.slice(1).join('-') }} {{ 'aa'.replace('a', 'b') }}": "ADA b-c ba",
    "{{ items | reverse }} {{ items | sort(true) | first }} {{ items | batch(2) | last }}": "c,b,a c c",
    "{{ n | round }} {{ '12px' | int }} {{ '1.5em' | float }} {{ 4 / 2 }}": "3 12 1.5 2",
    "{{ 'one-two three' | title }}|{{ 'one two three' | truncate(9) }}": "One-two Three|one two...",
    "{{ 'a\\n\\nb' | indent(2) }}|{{ 'ab' | center(5) }}|": "a\n  \n  b| ab  |",
    "{{ '<a & b>' | escape }} {{ 'a b/c' | urlencode }} {{ 'a b' | wordcount }}": "&lt;a &amp; b&gt; a%20b%2Fc 2",
    "{% for key, group in [who] | groupby('name') %}{{ key }} {{ group.length }}{% endfor %}": "Ada 1",
}


def render_prompty(source, variables):
    return ENGINES["nunjucks"](source).render(variables)


@pytest.mark.parametrize("render", [Nunjucks().render, render_prompty], ids=["promptfoo", "prompty"])
@pytest.mark.parametrize("source", RENDERED)
def test_a_template_is_rendered_as_nunjucks_renders_it(render, source):
    assert render(source, VARIABLES) == RENDERED[source]


def test_a_prompty_file_may_still_use_what_only_jinja_has():
    source = "{{ items | map('upper') | join }} {{ items | tojson }} {{ who.name.lower() }}"
    assert render_prompty(source, VARIABLES) == 'ABC ["a", "b", "c"] ada'


@pytest.mark.parametrize(
    "expression",
    [
        "'x' * 999 * 999 * 999 * 999",
        "'%999999999999s' % 'x'",
        "'%*s' % (999999999999, 'x')",
        "'%999999999999s' | format('x')",
        "'{:999999999999}'.format('x')",
        "'x'.ljust(999999999999)",
        "'x' | center(999999999999)",
        "('x' * 99999).replace('x', 'y' * 99999)",
        "('x' * 99999) | replace('x', 'y' * 99999)",
        "range(99999) | join('y' * 99999)",
        "('\\n' * 99999) | indent(99999)",
        "9 ** 999999999",
    ],
)
def test_a_huge_value_is_refused_before_it_is_made(expression):
    with pytest.raises(TemplateError, match=r"(more than|above) [\d,]+"):
        Renderer().render(f"{{{{ {expression} }}}}", {})
