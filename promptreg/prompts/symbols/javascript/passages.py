"""Finding the texts that are written anywhere in a JavaScript or TypeScript file."""

import re
from collections.abc import Iterator

from tree_sitter import Node

from promptreg.prompts.symbols.javascript.outline import is_for_people
from promptreg.prompts.symbols.javascript.scopes import members_of
from promptreg.prompts.symbols.javascript.tree import FUNCTIONS, bare, children_of, code_of, is_in_function, line_of
from promptreg.prompts.symbols.passages import CONTENT_KEYS, RETURNED, ROLES, Passage, Surroundings

_DECLARED = ("function_declaration", "generator_function_declaration", "method_definition", "class_declaration")
_NAMING = ("variable_declarator", "public_field_definition", "assignment_expression", "augmented_assignment_expression")
_DEFAULTS = ("required_parameter", "optional_parameter", "object_assignment_pattern", "assignment_pattern")
_WITHOUT_TEXTS = ("import_statement", "type_annotation", "literal_type", "subscript_expression", "string")
_WITH_MEMBERS = ("object", "call_expression", "new_expression", "await_expression")
_TIDYING_METHODS = ("trim", "trimStart", "trimEnd")

Part = tuple[Node, Surroundings]


def passages_in(root: Node) -> Iterator[Passage]:
    """Yield the texts of a file, in its order."""
    waiting = [(root, Surroundings())]
    while waiting:
        node, around = waiting.pop()
        if _is_text(node) or _is_list_of_lines(node):
            yield Passage(around, line_of(node), _words(node), node)
        elif node.type not in _WITHOUT_TEXTS and not is_for_people(node):
            waiting += reversed(list(_parts(node, around)))


def _parts(node: Node, around: Surroundings) -> Iterator[Part]:
    field = node.child_by_field_name
    children = children_of(node)
    body = field("body")
    if node.type in _DECLARED:
        inside = around.within(code_of(field("name")))
        yield from ((child, inside) for child in children)
    elif node.type in FUNCTIONS and body:
        inside = around.of_statement()
        yield from ((child, inside) for child in children if child != body)
        yield body, inside if body.type == "statement_block" else inside.labelled(RETURNED)
    elif node.type in _NAMING + _DEFAULTS and len(children) > 1:
        name = _last_name(field("name") or field("left") or field("pattern"))
        value = children[-1]
        has_members = bare(value).type in _WITH_MEMBERS and not _is_text(value)
        is_owner = bare(value).type in FUNCTIONS or (has_members and not is_in_function(node))
        yield children[0], around
        yield value, (around.within(name) if name and is_owner else around).of_statement(name)
    elif node.type == "return_statement":
        yield from ((child, around.of_statement(RETURNED)) for child in children)
    elif node.type in ("call_expression", "new_expression"):
        yield children[0], around
        yield from ((child, around.labelled(_last_name(children[0]))) for child in children[1:])
    elif node.type == "object":
        yield from _properties(node, around)
    elif node.type == "array" and len(children) == 2 and _role(children[0]):
        yield children[1], around.labelled(_role(children[0]))
    elif node.type == "jsx_attribute":
        yield from ((child, around.of_statement(code_of(children[0]))) for child in children[1:])
    else:
        yield from ((child, around) for child in children)


def _properties(node: Node, around: Surroundings) -> Iterator[Part]:
    """Yield an object's values, each labelled with its key. A message's content is labelled with its role."""
    members = members_of(node)
    role = _role(members.get("role"))
    for child in children_of(node):
        value = child.child_by_field_name("value")
        key = _last_name(child.child_by_field_name("key"))
        if not value:
            yield child, around
        elif bare(value).type in FUNCTIONS:
            yield value, around.within(key)
        elif key in CONTENT_KEYS and (role or "type" in members or len(members) == 1):
            yield value, around.labelled(role)
        else:
            yield value, around.labelled(key)


def _role(node: Node | None) -> str:
    """Return the role that a node spells, or nothing."""
    spelled = code_of(bare(node)).strip("'\"`") if node and bare(node).type.endswith("string") else ""
    return spelled if spelled in ROLES else ""


def _last_name(node: Node | None) -> str:
    """Return the `name` of `name`, `"name"` or `owner.name`, and nothing for a pattern."""
    if node and node.type == "member_expression":
        node = node.child_by_field_name("property")
    name = code_of(node).strip("'\"")
    return name if re.fullmatch(r"[\w$-]+", name) else ""


def _is_text(node: Node) -> bool:
    """True for a literal, and for what is made of one by adding, joining or tidying."""
    node = bare(node)
    if node.type in ("string", "template_string"):
        return True
    if node.type == "binary_expression":
        is_sum = code_of(node.child_by_field_name("operator")) == "+"
        return is_sum and any(map(_is_text, reversed(children_of(node))))
    if node.type != "call_expression":
        return False
    function, *_, given = children_of(node)
    owner = function.child_by_field_name("object")
    if code_of(function) in ("dedent", "String.raw"):
        return _is_text(given) or any(map(_is_text, children_of(given)))
    if owner and _last_name(function) == "join":
        return owner.type == "array" and any(map(_is_text, children_of(owner)))
    return owner is not None and _last_name(function) in _TIDYING_METHODS and _is_text(owner)


def _is_list_of_lines(node: Node) -> bool:
    items = children_of(node) if node.type == "array" else []
    return len(items) > 1 and all(map(_is_text, items)) and not _role(items[0])


def _words(node: Node) -> str:
    if node.type == "string_fragment":
        return code_of(node)
    if node.type == "template_substitution":
        return "{}"
    return " ".join(filter(None, map(_words, children_of(node))))
