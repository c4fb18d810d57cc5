"""YAML as inert data that remembers its lines. No tag is ever constructed."""

from __future__ import annotations

from dataclasses import dataclass, field
from typing import TYPE_CHECKING, Any

from maskconv.files.text import SYNTAX_ERROR, TOO_COMPLEX
from maskconv.model import Finding, LabelError, Rule

if TYPE_CHECKING:  # It is imported when it is used, since that takes a tenth of a short run.
    import yaml

REPEATED_KEY = Rule(
    "repeated-key",
    "warning",
    "A YAML mapping has the same key twice. The trainer silently keeps the last, so an edit to "
    "the first has no effect.",
)

MAX_DEPTH = 64
MAX_VALUES = 200_000
_TYPED_TAGS = {f"tag:yaml.org,2002:{name}" for name in ("null", "bool", "int", "float")}

Place = tuple[str, str]  # path, location


class Section(dict[Any, Any]):
    """A mapping, with its tag and the place of each key."""

    def __init__(self, place: Place = ("", ""), tag: str = "") -> None:
        super().__init__()
        self.place = place
        self.tag = tag
        self.places: dict[Any, Place] = {}

    def where(self, key: object) -> Place:
        return self.places.get(key, self.place)

    def section(self, key: object) -> Section:
        value = self.get(key)
        return value if isinstance(value, Section) else Section(self.where(key))


def parse_yaml(text: str, path: str, *, typed: bool) -> tuple[Any, list[Finding]]:
    """The tree and its repeated keys. Unless `typed`, scalars stay text: `no` and `010` too."""
    import yaml

    builder = _Builder(path, typed)
    try:
        root = yaml.compose(text, Loader=yaml.SafeLoader)
        return (None if root is None else builder.build(root, 0)), builder.repeats
    except RecursionError:
        raise builder.too_deep() from None
    except LabelError:
        raise
    except (yaml.YAMLError, ValueError, OverflowError) as error:  # The last two: bad escapes.
        mark = getattr(error, "problem_mark", None)
        problem = getattr(error, "problem", None) or str(error).partition("\n")[0]
        lines = text.split("\n")
        shown = f": {lines[mark.line].strip()[:80]!r}" if mark and mark.line < len(lines) else ""
        raise SYNTAX_ERROR.error(
            path,
            f"is not valid YAML ({problem}){shown}",
            "Write one `key: value` on a line, and indent with spaces, not tabs.",
            f"line {mark.line + 1}" if mark else "",
            facts={"line": mark.line + 1} if mark else {},
        ) from None


@dataclass
class _Builder:
    path: str
    typed: bool
    values: int = 0
    repeats: list[Finding] = field(default_factory=list)

    def too_deep(self) -> LabelError:
        message = f"nests deeper than the limit of {MAX_DEPTH} levels"
        return TOO_COMPLEX.error(self.path, message, "Remove the nesting or the circular alias.")

    def build(self, node: yaml.Node, depth: int) -> Any:
        import yaml

        self.values += 1
        if depth > MAX_DEPTH:
            raise self.too_deep()
        if self.values > MAX_VALUES:
            message = f"expands to more than the limit of {MAX_VALUES:,} values"
            raise TOO_COMPLEX.error(self.path, message, "Remove the nested aliases (`*name`).")
        if isinstance(node, yaml.SequenceNode):
            return [self.build(child, depth + 1) for child in node.value]
        if isinstance(node, yaml.MappingNode):
            return self.mapping(node, depth)
        if self.typed and node.tag in _TYPED_TAGS:
            try:
                return yaml.constructor.SafeConstructor().construct_object(node)
            except (ValueError, LookupError):
                return node.value
        return node.value

    def place(self, node: yaml.Node) -> Place:
        return self.path, f"line {node.start_mark.line + 1}"

    def mapping(self, node: yaml.MappingNode, depth: int) -> Section:
        section = Section(self.place(node), node.tag if node.tag.startswith("!") else "")
        written_here = set()
        for key_node, value_node in node.value:
            key = self.build(key_node, depth + 1)
            value = self.build(value_node, depth + 1)
            if key_node.tag == "tag:yaml.org,2002:merge":
                for base in value if isinstance(value, list) else [value]:
                    if isinstance(base, Section):
                        section.update({k: v for k, v in base.items() if k not in section})
                        section.places = base.places | section.places
                continue
            key = str(key) if isinstance(key, list | dict) else key
            if key in written_here:
                message = f"{key!r} is already set on {section.where(key)[1]}"
                hint = "Keep one of the two."
                self.repeats.append(
                    REPEATED_KEY.at(self.path, message, hint, self.place(key_node)[1])
                )
            written_here.add(key)
            section[key] = value
            section.places[key] = self.place(key_node)
        return section
