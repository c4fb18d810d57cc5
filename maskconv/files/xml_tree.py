"""XML as inert data that remembers its lines. No entity is ever declared or expanded."""

from __future__ import annotations

from collections.abc import Iterator
from dataclasses import dataclass, field
from xml.parsers import expat

from maskconv.files.text import SYNTAX_ERROR, TOO_COMPLEX

_MAX_DEPTH = 64


@dataclass(slots=True)
class Element:
    tag: str
    attributes: dict[str, str]
    line: int
    children: list[Element] = field(default_factory=list)
    text: str = ""

    def named(self, tag: str) -> list[Element]:
        return [child for child in self.children if child.tag == tag]

    def text_of(self, tag: str) -> str:
        return next((child.text.strip() for child in self.named(tag)), "")

    def descendants(self) -> Iterator[Element]:
        for child in self.children:
            yield child
            yield from child.descendants()


def parse_xml(text: str, path: str) -> Element:
    """The root element."""
    parser = expat.ParserCreate()
    stack = [Element("", {}, 0)]

    def start(tag: str, attributes: dict[str, str]) -> None:
        if len(stack) > _MAX_DEPTH:
            message = f"nests deeper than the limit of {_MAX_DEPTH} levels"
            raise TOO_COMPLEX.error(path, message, "Export the file again.")
        stack.append(Element(tag, attributes, parser.CurrentLineNumber))
        stack[-2].children.append(stack[-1])

    def add_text(piece: str) -> None:
        if not stack[-1].children:  # Between children there is only indentation.
            stack[-1].text += piece

    def refuse_entity(*_: object) -> None:
        message = "declares an XML entity, which maskconv never expands"
        hint = "Export the file again from the tool that made it."
        raise TOO_COMPLEX.error(path, message, hint, f"line {parser.CurrentLineNumber}")

    parser.buffer_text = True
    parser.StartElementHandler = start
    parser.EndElementHandler = lambda _: stack.pop()
    parser.CharacterDataHandler = add_text
    parser.EntityDeclHandler = refuse_entity
    body = text.lstrip()
    try:
        parser.Parse(body, True)
    except expat.ExpatError as error:
        line = error.lineno + text.count("\n", 0, len(text) - len(body))
        message = f"is not valid XML: {expat.ErrorString(error.code)}"
        hint = "Correct that line, or export the file again."
        raise SYNTAX_ERROR.error(path, message, hint, f"line {line}") from None
    return stack[0].children[0]
