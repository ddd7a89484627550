"""Making the outline of a JavaScript or TypeScript file."""

import re
from collections.abc import Iterator, Sequence

from tree_sitter import Node

from promptreg.prompts.symbols.javascript.scopes import bound_by, changed_by, members_of
from promptreg.prompts.symbols.javascript.tree import (
    DOTTED_NAME,
    FUNCTIONS,
    children_of,
    code_of,
    descendants,
    line_of,
    path_of,
)
from promptreg.prompts.symbols.outline import (
    EVERY_NAME,
    LOGGING_CALL,
    TOP_LEVEL,
    WHOLE_FILE,
    Argument,
    Content,
    Definition,
    Import,
    Outline,
    Reference,
    assignment,
    content_of,
)

_NAMES = ("identifier", "shorthand_property_identifier", "member_expression")
_NAMED_DECLARATIONS = ("function_declaration", "method_definition", "class_declaration")
_REQUIRE = re.compile(r"""(?:require|await import)\(["']([^"']+)["']\)((?:\.[\w$]+)*)""")


def outline_of(root: Node) -> Outline:
    outline = Outline()
    waiting = [(root, WHOLE_FILE)]
    while waiting:
        node, scope = waiting.pop()
        inner = range(line_of(node), node.end_point[0] + 2) if node.type in FUNCTIONS else scope
        for definition in _definitions(node, scope):
            outline.add(definition)
        if node.type == "call_expression":
            outline.arguments += _arguments(node)
        waiting += [(child, inner) for child in reversed(children_of(node))]
    return outline


def _definitions(node: Node, scope: range) -> Iterator[Definition]:
    field = node.child_by_field_name
    line = line_of(node)
    if node.type == "import_statement" or (node.type == "export_statement" and field("source")):
        yield from _imports(node)
    elif node.type == "export_statement" and field("value"):
        yield Definition("default", line, scope, content_in([field("value")]))
    elif node.type == "export_specifier" and field("alias"):
        yield Definition(code_of(field("alias")), line, scope, content_in([field("name")]))
    elif node.type in _NAMED_DECLARATIONS:
        yield Definition(code_of(field("name")), line, scope, content_in([field("body")]))
    elif node.type in ("variable_declarator", "public_field_definition"):
        yield from _declared(field("name"), field("value"), scope)
    elif node.type == "for_in_statement":
        yield from _declared(field("left"), field("right"), scope)
    elif node.type in ("required_parameter", "optional_parameter"):
        yield from _declared(field("pattern"), field("value"), scope, children_of(node.parent).index(node))
    elif node.type.endswith("assignment_pattern"):  # a default inside a pattern
        yield from _declared(field("left"), field("right"), scope)
    elif node.type == "arrow_function":
        yield from _declared(field("parameter"), None, range(line, node.end_point[0] + 2), 0)
    for target in changed_by(node):
        reference = _reference(target)
        if reference:
            given = field("right") or field("arguments")
            yield assignment(reference, line, scope, content_in([given]))


def _imports(statement: Node) -> Iterator[Definition]:
    """Yield the names that an `import`, or an `export … from`, takes from another module."""
    module = code_of(statement.child_by_field_name("source")).strip("'\"")
    for node in descendants(statement):
        parent = node.parent.type if node.parent else ""
        if node.type in ("import_specifier", "export_specifier"):
            key = code_of(node.child_by_field_name("name"))
            name = code_of(node.child_by_field_name("alias")) or key
            imported = Import(module, (key,))
        elif node.type == "identifier" and parent == "import_clause":
            name = code_of(node)
            imported = Import(module, ("default",))
        elif node.type == "identifier" and parent.startswith("namespace_"):
            name = code_of(node)
            imported = Import(module)
        elif node.type == "*" and parent == "export_statement":
            name = EVERY_NAME
            imported = Import(module, (EVERY_NAME,))
        else:
            continue
        yield Definition(name, line_of(node), WHOLE_FILE, imported=imported)


def _declared(
    pattern: Node | None, value: Node | None, scope: range, position: int | None = None
) -> Iterator[Definition]:
    required = _REQUIRE.fullmatch(code_of(value))
    for name in bound_by(pattern):
        if not required:
            yield Definition(code_of(name), line_of(name), scope, content_in([value]), position=position)
            continue
        keys = required[2].split(".")[1:]
        if name != pattern and name.parent:  # `const { key } = …` or `const { key: name } = …`
            keys.append(code_of(name.parent.child_by_field_name("key") or name))
        yield Definition(code_of(name), line_of(name), scope, imported=Import(required[1], tuple(keys)))


def _arguments(call: Node) -> Iterator[Argument]:
    callee = frozenset(re.findall(r"[\w$]+", code_of(call.child_by_field_name("function"))))
    for position, argument in enumerate(children_of(call.child_by_field_name("arguments"))):
        members = members_of(argument) if argument.type == "object" else {}
        for key, member in members.items():
            yield Argument(callee, key, line_of(member), content_in([member]))
        if not members:
            yield Argument(callee, position, line_of(argument), content_in([argument]))


def _reference(node: Node) -> Reference | None:
    """Return the reference that `a.b` is. A member of `this` or of `exports` counts as a name of the whole file."""
    keys = tuple(path_of(node))
    if len(keys) > 1 and keys[0] in ("this", "exports"):
        return Reference(keys[1:], TOP_LEVEL)
    return Reference(keys, line_of(node)) if keys else None


def content_in(nodes: Sequence[Node | None]) -> Content:
    literals = []
    references = []
    looks_up = False
    waiting = [node for node in reversed(nodes) if node]
    while waiting:
        node = waiting.pop()
        is_name = node.type in _NAMES and DOTTED_NAME.fullmatch(code_of(node))
        reference = _reference(node) if is_name else None
        if reference:
            references.append(reference)
        elif node.type in ("string_fragment", "number"):
            literals.append(code_of(node))
        elif not is_for_people(node):
            looks_up = looks_up or node.type in ("call_expression", "subscript_expression")
            waiting += reversed(children_of(node))
    return content_of(literals, references, looks_up=looks_up)


def is_for_people(node: Node) -> bool:
    """True for an error or a line of a log, whose words reach no model."""
    function = node.child_by_field_name("function")
    return node.type == "throw_statement" or bool(LOGGING_CALL.fullmatch(code_of(function)))
