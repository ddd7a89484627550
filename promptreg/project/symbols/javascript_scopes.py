"""Where a JavaScript or TypeScript file declares each name, and where it changes one."""

import re
from collections.abc import Iterator

from tree_sitter import Node

_WRAPPERS = ("parenthesized_expression", "as_expression", "satisfies_expression", "non_null_expression")
FUNCTIONS = ("arrow_function", "function_expression", "function_declaration", "method_definition")
_DECLARATIONS = ("lexical_declaration", "variable_declaration")
_CHANGERS = r"\.(push|unshift|splice|pop|shift|sort|reverse|fill)$"
_ASSIGNERS = r"(Object|Reflect)\.(assign|set|definePropert\w+)|(_\.)?(merge|assign|extend)"


def code_of(node: Node | None) -> str:
    return node.text.decode() if node and node.text else ""


def line_of(node: Node) -> int:
    return node.start_point[0] + 1


def children_of(node: Node | None) -> list[Node]:
    return [child for child in node.named_children if child.type != "comment"] if node else []


def descendants(node: Node) -> Iterator[Node]:
    waiting = [node]
    while waiting:
        yield (node := waiting.pop())
        waiting += reversed(node.children)


def bare(node: Node) -> Node:
    while node.type in _WRAPPERS:
        node = children_of(node)[0]
    return node


def sole_return(function: Node) -> Node | None:
    body = function.child_by_field_name("body")
    if body is None or body.type != "statement_block":
        return body
    returns = [node for node in descendants(body) if node.type == "return_statement"]
    return (
        next(iter(children_of(returns[0])), None) if len(returns) == 1 and returns[0] == children_of(body)[-1] else None
    )


def holder_of(node: Node) -> Node | None:
    """What holds a node's members: its body, a call's object of options, or the node itself."""
    node = bare(node)
    if node.type == "await_expression":
        return holder_of(children_of(node)[0])
    if node.type in ("call_expression", "new_expression"):
        options = [child for child in children_of(node.child_by_field_name("arguments")) if child.type == "object"]
        return options[-1] if options else None
    if node.type in (*FUNCTIONS, "class_declaration", "class") and (body := node.child_by_field_name("body")):
        return holder_of(body)
    return node if node.type in ("program", "statement_block", "class_body", "object") else None


def _parts(holder: Node | None) -> Iterator[Node]:
    for child in children_of(holder):
        declared = child.child_by_field_name("declaration") or child
        yield from children_of(declared) if declared.type in _DECLARATIONS else [declared]


def members_of(node: Node) -> dict[str, Node]:
    """The names that a file, block, class, object or function holds, and those of a call's object of options."""
    holder = holder_of(node)
    members = dict[str, Node]()
    others = dict[str, Node]()
    for part in _parts(holder):
        key = part.child_by_field_name("name") or part.child_by_field_name("key")
        value = part if part.type in (*FUNCTIONS, "class_declaration") else part.child_by_field_name("value")
        if part.type == "export_statement" and value:
            members["default"] = value
        elif key and value and not key.type.endswith(("_pattern", "computed_property_name")):
            members[code_of(key).strip("'\"")] = value
        elif part.type == "shorthand_property_identifier":
            members[code_of(part)] = part
        elif part.type == "expression_statement":
            others |= {".".join(path): right for path, right in _assigned(children_of(part)) if path[0] == "exports"}
        if part.type == "method_definition" and holder and holder.type == "class_body":
            others |= {
                path[1]: right for path, right in _assigned(list(descendants(part))) if path[0] == "this" and path[1:]
            }
    return members | {name: value for name, value in others.items() if name not in members}


def _assigned(nodes: list[Node]) -> Iterator[tuple[list[str], Node]]:
    for node in nodes:
        if (
            node.type == "assignment_expression"
            and "[" not in code_of(left := children_of(node)[0])
            and 0 < len(path := path_of(left)) < 3
        ):
            yield path, children_of(node)[-1]


def path_of(node: Node) -> list[str]:
    """The steps of `a.b["c"]`, up to the first that is computed. `module.exports` is `exports`."""
    code = re.sub(r"""\[["']([\w$]+)["']\]""", r".\1", re.sub(r"\sas\s[^)]*|[\s()!?]", "", code_of(node)))
    path = re.match(r"(?:module\.(?=exports\b))?([\w$#]+(?:\.[\w$#]+)*)", code)
    return path[1].split(".") if path else []


def _bound(pattern: Node | None) -> Iterator[Node]:
    """What a pattern or a list of parameters assigns to, without its keys, types and defaults."""
    if pattern and pattern.type.endswith(("assignment_pattern", "pair_pattern", "_parameter")):
        field = pattern.child_by_field_name
        yield from _bound(field("pattern") or field("left") or field("value"))
    elif pattern and pattern.type in ("object_pattern", "array_pattern", "rest_pattern", "formal_parameters"):
        for child in children_of(pattern):
            yield from _bound(child)
    elif pattern:
        yield pattern


def _declared(scope: Node) -> dict[str, Node]:
    """Each name that a block, function, loop or `catch` declares, with its declaration."""
    field = scope.child_by_field_name
    if scope.type in ("program", "statement_block", "for_statement", "switch_case"):
        return {code_of(name): part for part in _parts(scope) for name in _bound(part.child_by_field_name("name"))}
    own = field("left") if scope.type == "for_in_statement" else field("parameters") or field("parameter")
    return {code_of(name): scope for name in _bound(own)}


def home_of(node: Node, name: str) -> Node | None:
    """What declares a name, as seen from a node. None for an import, and for what the file does not declare."""
    scope = node.parent
    while scope:
        declaration = _declared(scope).get(name)
        if declaration:
            is_import = re.match(r"(require|await import)\(", code_of(declaration.child_by_field_name("value")))
            return None if is_import else scope
        scope = scope.parent
    return None


def changes_in(root: Node) -> Iterator[tuple[Node, list[str], Node]]:
    """Each change, as the holder of what is changed, the steps from there, and the expression that does it."""
    for node in descendants(root):
        field = node.child_by_field_name
        targets = list[Node | None]()
        if node.type.endswith("assignment_expression"):
            targets += _bound(field("left"))
        elif node.type == "update_expression" or (
            node.type == "unary_expression" and code_of(field("operator")) == "delete"
        ):
            targets = [field("argument")]
        elif node.type == "call_expression" and (function := field("function")):
            if re.search(_CHANGERS, code_of(function)):
                targets = [function.child_by_field_name("object")]
            elif re.fullmatch(_ASSIGNERS, code_of(function)):
                targets += children_of(field("arguments"))[:1]
        for path in filter(None, (path_of(target) for target in targets if target)):
            home: Node | None = node
            if path[0] == "this":
                while home and home.type not in ("class_body", "object"):
                    home = home.parent
                yield home or root, path[1:] if home else path, node
            else:
                yield home_of(node, path[0]) or root, path, node


def replacer_of(member: Node) -> Node | None:
    """A later spread, computed key or merged object, which may replace an object's member."""
    holder = member.parent.parent if member.parent and member.parent.type == "pair" else member.parent
    if not holder or holder.type != "object":
        return None
    later = [child for child in children_of(holder) if code_of(child).startswith(("...", "["))]
    call = holder.parent.parent if holder.parent and holder.parent.type == "arguments" else None
    if call and re.fullmatch(_ASSIGNERS, code_of(call.child_by_field_name("function"))):
        later += children_of(holder.parent)
    return next((child for child in later if child.start_byte > member.start_byte), None)
