"""What GraphML and GEXF share: expat's events, within limits, and the nodes and edges that are open."""

from abc import ABC, abstractmethod
from collections.abc import Callable
from typing import NamedTuple, TypeAlias
from xml.parsers import expat

from bsp.errors import InputError
from bsp.io.documents import WRITTEN_BY
from bsp.io.documents.reading.attributes import ONLY_TEXT
from bsp.io.documents.reading.contents import CHUNK_BYTES, MAX_TOKEN_BYTES, Contents, Values
from bsp.io.reading.limits import LONG_ROW, MAX_ROW_BYTES
from bsp.messages import printable, quote

MAX_DEPTH = 10_000
MAX_INHERITED = 1024

Tag: TypeAlias = dict[str, str]
"""An element's XML attributes."""
End: TypeAlias = Callable[[], None] | None
"""What is to be done when an element ends."""
Handlers: TypeAlias = dict[str, Callable[[Tag], End]]
"""What is to be done when an element starts. One that is not listed is passed over, but not its children."""

_ADVICE = {
    expat.errors.XML_ERROR_INVALID_TOKEN: "; write & as &amp; and < as &lt;, or name the encoding with --encoding",
    expat.errors.XML_ERROR_INCORRECT_ENCODING: "; name the real one with --encoding",
    expat.errors.XML_ERROR_NO_ELEMENTS: "; the file may be cut short",
    expat.errors.XML_ERROR_UNCLOSED_TOKEN: "; the file may be cut short",
}


class Item(NamedTuple):
    """A node or an edge whose end has not been read."""

    kind: str
    tag: Tag
    offset: int
    cells: list[tuple[str, str]]
    drawing: Values


class XmlParser(ABC):
    """Elements are known by their local names alone, since writers disagree on the namespaces."""

    root: str

    def __init__(self, contents: Contents) -> None:
        self.contents = contents
        self.items: list[Item] = []
        self.handlers: Handlers = {}
        self._names: dict[tuple[str, str], str] = {}
        self._undeclared: set[tuple[str, str]] = set()
        self._ends: list[End] = []
        self._pieces: list[str] = []
        self._text_offset: int | None = None
        # With --encoding the text arrives as UTF-8, whatever it declares.
        self.expat = expat.ParserCreate("utf-8" if contents.file.encoding else None, intern=None)
        self.expat.buffer_text = True
        self.expat.StartElementHandler = self._start_root
        self.expat.EndElementHandler = self._end
        self.expat.StartDoctypeDeclHandler = self._check_doctype
        self.expat.CommentHandler = self._read_comment
        self.expat.SkippedEntityHandler = self._refuse_entity

    def parse(self) -> None:
        file, read = self.contents.file, 0
        try:
            with file.open_text() as stream:
                while chunk := stream.read(CHUNK_BYTES):
                    self.expat.Parse(chunk)
                    read += len(chunk)
                    self._check_backlog(read)
            self.expat.Parse(b"", True)
        except expat.ExpatError as error:
            reason = expat.errors.messages[error.code]
            place = f"{file.name}, line {error.lineno}, column {error.offset + 1}"
            raise InputError(f"{place}: the XML is damaged: {reason}{_ADVICE.get(reason, '')}") from None
        except InputError:
            raise
        except (LookupError, ValueError) as error:  # from the codec that the document names
            reason = printable(str(error))
            raise file.error(f"declares an encoding that XML is not read in ({reason}); pass --encoding") from None

    @abstractmethod
    def add(self, item: Item) -> None:
        """Put a node or an edge that has ended into the contents."""

    def error(self, problem: str, offset: int | None = None) -> InputError:
        return self.contents.file.error(problem, self.expat.CurrentByteIndex if offset is None else offset)

    def start_node(self, tag: Tag) -> End:
        if "id" not in tag:
            raise self.error("the node has no id")
        self.items.append(Item("node", tag, self.expat.CurrentByteIndex, [], {}))
        return self._end_item

    def start_edge(self, tag: Tag) -> End:
        if "source" not in tag or "target" not in tag:
            raise self.error("the edge lacks its source or its target")
        self.items.append(Item("edge", tag, self.expat.CurrentByteIndex, [], {}))
        return self._end_item

    def declare(self, kind: str, key: str, name: str, declared_type: str) -> Callable[[str], None]:
        """Name an attribute of nodes or of edges. Returns what sets its default."""
        if name != key and (kind, key) in self._undeclared:  # Cytoscape 2 declares them last, with names for keys
            raise self.error(f"the attribute {quote(key)} is declared after its first use; move this above the graph")
        self._names[kind, key] = name
        rows = self.contents.nodes if kind == "node" else self.contents.edges
        if self.contents.is_our_xml and declared_type == "string":
            declared_type = ONLY_TEXT
        attribute = rows.declare(name, declared_type)
        return lambda text: attribute.set_default(self.inherited(text, "the default"))

    def name_of(self, kind: str, key: str) -> str:
        """An attribute that is not declared is called by its key."""
        name = self._names.get((kind, key))
        if name is None:
            self._undeclared.add((kind, key))
            return key
        return name

    def inherited(self, text: str, noun: str) -> str:
        """Text that stands once and becomes a value of many rows, by which a small file could fill the memory."""
        if len(text) > MAX_INHERITED:
            raise self.error(f"{noun} is longer than the limit of {MAX_INHERITED:,} characters")
        return text

    def start_text(self) -> None:
        self._pieces.clear()
        self._text_offset = self.expat.CurrentByteIndex
        self.expat.CharacterDataHandler = self._pieces.append

    def end_text(self) -> str:
        self._text_offset = self.expat.CharacterDataHandler = None
        text = "".join(self._pieces)
        self._pieces.clear()
        return text

    def _start_root(self, name: str, tag: Tag) -> None:
        if name.rpartition(":")[2] != self.root:
            raise self.error(f"the document starts with the element {quote(name)}, and not {quote(self.root)}")
        self._ends.append(None)
        self.expat.StartElementHandler = self._start

    def _start(self, name: str, tag: Tag) -> None:
        if len(self._ends) == MAX_DEPTH:
            raise self.error(f"elements are nested deeper than the limit of {MAX_DEPTH:,}")
        handler = self.handlers.get(name) or self.handlers.get(name.rpartition(":")[2])
        self._ends.append(handler(tag) if handler else None)

    def _end(self, name: str) -> None:
        end = self._ends.pop()
        if end:
            end()

    def _end_item(self) -> None:
        self.add(self.items.pop())

    def _read_comment(self, text: str) -> None:
        self.contents.is_our_xml |= text.strip() == WRITTEN_BY

    def _check_backlog(self, read: int) -> None:
        """Older versions of expat scan an unfinished tag anew with every chunk."""
        if read - self.expat.CurrentByteIndex > MAX_TOKEN_BYTES:
            raise self.error(f"a tag or a comment is longer than the limit of {MAX_TOKEN_BYTES >> 20} MiB")
        if self._text_offset is not None and read - self._text_offset > MAX_ROW_BYTES:
            raise self.error(LONG_ROW, self._text_offset)

    def _check_doctype(self, name: str, system: str | None, public: str | None, has_definitions: bool) -> None:
        """Entities and default attributes can make a small file a vast one. No outside definition is ever fetched."""
        if has_definitions:
            raise self.error(
                "the DOCTYPE defines entities or defaults, which are not read; remove it, and spell them out"
            )

    def _refuse_entity(self, name: str, is_parameter: bool) -> None:
        raise self.error(f"the entity {quote(name)} is not one of XML's own; write the character itself")
