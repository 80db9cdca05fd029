"""Reads the nodes or edges of a GraphML file as records."""

import re
from collections.abc import Iterator
from xml.etree import ElementTree

from jarua.config.inputs import normalize_column_name
from jarua.ingest.readers import limits, streams, unsupported_formats
from jarua.ingest.readers.documents import NumberedDocument
from jarua.ingest.readers.errors import FileParseError
from jarua.storage.location import Location


def read_graphml(file: Location, element_tag: str) -> Iterator[NumberedDocument]:
    """Yield each `element_tag` element ("node" or "edge") as a record of its XML attributes and named data.

    igraph generates the node ids n0, n1 and so on, and stores the original ids as data named `id`. The original ids
    replace the generated ones.
    """
    original_ids: dict[str, str] = {}
    names_by_key: dict[str, str] = {}
    defaults: dict[str, str | None] = {}
    open_elements: list[ElementTree.Element] = []
    record_number = 0
    with streams.open_stream(file) as stream:
        unsupported_formats.validate_magic_bytes(stream.peek()[:1000])
        for event, element in ElementTree.iterparse(stream, events=("start", "end")):
            tag = element.tag.rpartition("}")[2]
            if event == "start":
                open_elements.append(element)
                if len(open_elements) > limits.MAX_NESTING_DEPTH:
                    raise FileParseError(limits.NESTING_DEPTH_MESSAGE)
                continue
            open_elements.pop()
            if tag == "key":
                name = names_by_key[element.get("id", "")] = element.get("attr.name") or element.get("id", "")
                if element.get("for", "all") in (element_tag, "all"):
                    defaults[name] = element.findtext("{*}default")
            elif tag in ("node", "edge"):
                data_items = ((data.get("key", ""), data.text) for data in element.iterfind("{*}data"))
                data = {names_by_key.get(key, key): text for key, text in data_items}
                if tag == "node" and re.fullmatch(r"n\d+", element.get("id", "")) and (original_id := data.get("id")):
                    original_ids[element.attrib["id"]] = original_id
                if tag == element_tag:
                    attributes = {name: original_ids.get(text, text) for name, text in element.attrib.items()}
                    if tag == "edge" and (default := open_elements[-1].get("edgedefault")):
                        attributes.setdefault("directed", default)
                    shadowed = {name for name in defaults | data if normalize_column_name(name) in attributes}
                    record = {
                        f"data.{key}" if key in shadowed else key: value for key, value in (defaults | data).items()
                    }
                    record_number += 1
                    yield (
                        record_number,
                        {
                            key: value
                            for key, value in record.items()
                            if (key, value) != ("data.id", attributes.get("id"))
                        }
                        | attributes,
                    )
                del open_elements[-1][:]
