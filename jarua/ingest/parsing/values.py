"""Converts and validates Arrow arrays of cell values: text, ids, numbers and vectors."""

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from jarua.ingest.parsing.html_text import strip_html
from jarua.ingest.readers import limits
from jarua.ingest.readers.batches import STRING_LIST_TYPE, flatten_record, parse_nested_cell
from jarua.ingest.readers.errors import FileParseError

NULL_STRING = pa.scalar(None, pa.string())
VECTOR_TYPE = pa.list_(pa.float32())
NUMBER_PATTERN = r"^[-+]?(\d+\.?\d*|\.\d+)([eE][-+]?\d+)?$"
_WHITESPACE_CHARACTERS = "".join(filter(str.isspace, map(chr, range(0x3001)))) + "\ufeff"


def is_numeric(dtype: pa.DataType) -> bool:
    return bool(pa.types.is_integer(dtype) or pa.types.is_floating(dtype) or pa.types.is_decimal(dtype))


def count_true(mask: pa.Array) -> int:
    return int(pc.sum(mask).as_py() or 0)


def to_string_lists(cells: pa.Array) -> pa.Array:
    """Convert each cell to a flat list of strings, whatever its nesting depth."""
    if not pa.types.is_nested(cells.type):
        offsets = pa.array(np.arange(len(cells) + 1, dtype=np.int32))
        return pa.ListArray.from_arrays(offsets, _cast_to_string(cells), mask=cells.is_null())
    if cells.type == STRING_LIST_TYPE:
        return cells
    records = (flatten_record({"cell": cell}) for cell in cells.to_pylist(maps_as_pydicts="lossy"))
    return pa.array([[text for texts in cell.values() for text in texts] for cell in records], STRING_LIST_TYPE)


def to_trimmed_text(cells: pa.Array) -> pa.Array:
    """Convert `cells` to trimmed strings, with null for empty ones. The items of a list are joined with spaces."""
    if pa.types.is_floating(cells.type):
        cells = pc.if_else(pc.is_finite(cells), cells, None)
    text = pc.binary_join(to_string_lists(cells), " ") if pa.types.is_nested(cells.type) else _cast_to_string(cells)
    # Check the byte length first, since it is faster to compute than the character count.
    is_large = (pc.max(pc.binary_length(text)).as_py() or 0) > limits.MAX_CELL_CHARACTERS
    if is_large and pc.max(pc.utf8_length(text)).as_py() > limits.MAX_CELL_CHARACTERS:
        raise FileParseError(limits.CELL_LENGTH_MESSAGE)
    text = pc.utf8_trim(text, _WHITESPACE_CHARACTERS)
    return replace_with_null(text, [""])


def join_nonempty(parts: list[pa.Array]) -> pa.Array:
    """Join each row's non-empty `parts` with single spaces. A row with none becomes null."""
    joined = pc.binary_join_element_wise(*(part.fill_null("") for part in parts), " ")
    return replace_with_null(pc.utf8_trim(pc.replace_substring_regex(joined, " +", " "), " "), [""])


def replace_with_null(text: pa.Array, placeholders: list[str]) -> pa.Array:
    """Return `text` with null for each value that is in `placeholders`."""
    is_placeholder = pc.is_in(text, pa.array(placeholders, pa.string())) if placeholders else None
    return pc.if_else(is_placeholder, NULL_STRING, text) if placeholders and count_true(is_placeholder) else text


def parse_list_literals(text: pa.Array) -> pa.Array:
    """Convert `text` to lists of strings if any cell starts with `[`, or else return it unchanged.

    A cell that is not a valid list literal, such as `[deleted]`, becomes a list of one item.
    """
    if not pa.types.is_string(text.type) or not count_true(pc.starts_with(text, "[")):
        return text

    def parse_items(cell: str | None) -> list[str] | None:
        try:
            value = parse_nested_cell(cell)
        except FileParseError:
            value = cell
        return flatten_record({"cell": value}).get("cell", [cell or ""]) if isinstance(value, list) else [cell or ""]

    return pa.array(map(parse_items, text.to_pylist()), STRING_LIST_TYPE)


def _cast_to_string(cells: pa.Array) -> pa.Array:
    """Cast `cells` to strings. Decimals lose the trailing zeros that their scale adds."""
    if pa.types.is_decimal(cells.type) and cells.type.scale > 0:
        padded = (None if number is None else f"{number:f}" for number in cells.to_pylist())
        return pa.array([text and text.rstrip("0").removesuffix(".") for text in padded], pa.string())
    return cells.cast(pa.string())


def clean_text(cells: pa.Array, placeholders: list[str], html: bool = False) -> pa.Array:
    """Convert `cells` to trimmed strings, with null for blank values and `placeholders`.

    List items that are in `placeholders` are removed. If `html` is true, markup is stripped.
    """
    if placeholders and pa.types.is_nested(cells.type):
        lists = to_string_lists(cells).to_pylist()
        cells = pa.array(
            [[item for item in items or () if item.strip() not in placeholders] for items in lists], STRING_LIST_TYPE
        )
    elif pa.types.is_floating(cells.type):  # Arrow writes -1.0 as -1
        placeholders = [text.removesuffix(".0") for text in placeholders]
    text = to_trimmed_text(cells)
    if html:
        text = to_trimmed_text(pa.array([cell and strip_html(cell) for cell in text.to_pylist()], pa.string()))
    is_blank = pc.match_substring_regex(text, r"^[\pZ\p{Cc}\p{Cf}]*$")
    is_placeholder = pc.is_in(text, pa.array(["handle.invalid", *placeholders]))
    return pc.if_else(pc.or_(is_blank, is_placeholder), NULL_STRING, text)


def validate_ids(ids: pa.Array, column: str, is_float: bool) -> None:
    """Raise `FileParseError` if `ids` were converted to floating point, or contain a NUL byte or a line break.

    A line break indicates rows joined by an unmatched quote. `is_float` is whether `column` has a floating-point type.
    """
    ids = ids.drop_null()
    non_alphanumeric = ids.filter(pc.invert(pc.ascii_is_alnum(ids)))  # avoids the slow regex for most ids
    suspects = non_alphanumeric.filter(
        pc.match_substring_regex(non_alphanumeric, r"^\d([.,]\d+[eE]\+?|[eE]\+)\d+$|^\d+\.0$|[\n\x00]")
    )
    if count_true(pc.match_substring(suspects, "\0")):
        raise FileParseError(f'an id in "{column}" contains a NUL byte. The file is corrupt, or partly UTF-16.')
    if count_true(pc.match_substring(suspects, "\n")):
        raise FileParseError(
            f'an id in "{column}" contains a line break. Check for an unmatched quote, or set `quoted: false`.'
        )
    if is_float or len(suspects) == len(ids):
        suspects = ids
    else:
        suspects = suspects.filter(pc.invert(pc.ends_with(suspects, ".0")))
    if len(suspects):
        raise FileParseError(
            f'{len(suspects):,} ids in "{column}" are floating-point numbers (such as {format_id_examples(suspects)}), '
            "which lose digits. Export the column again from the source system, as text."
        )


def normalize_numbers(text: pa.Array, column: str, decimal: str | None) -> pa.Array:
    """Return `text` as canonical number strings, with null for values that are not finite numbers.

    `decimal` is the decimal separator. If it is None, a comma or digit grouping in `column` raises `FileParseError`.
    """
    text = pc.replace_substring(pc.utf8_normalize(text, "NFKC"), "−", "-")
    text = pc.replace_substring_regex(text, r"^\(([\d.,' ]+)\)$|^([\d.,' ]+)-$", r"-\1\2")  # accounting negatives
    if decimal:
        grouping_pattern = r"[,'\pZ]" if decimal == "." else r"[.'\pZ]"
        is_grouped = pc.match_substring_regex(text, rf"^[-+]?\d{{1,3}}({grouping_pattern}\d{{3}})+([{decimal}]\d*)?$")
        text = pc.if_else(is_grouped, pc.replace_substring_regex(text, grouping_pattern, ""), text)
        text = pc.replace_substring(text, decimal, ".")
    elif ambiguous_count := count_true(pc.match_substring_regex(text, r"^[-+]?\d[\d.,'\pZ]*[,'\pZ]\d[\d.]*$")):
        raise FileParseError(
            f'{ambiguous_count:,} numbers in "{column}" contain a comma or a space, which is ambiguous. '
            'Set the table\'s `decimal` to "." or ",", whichever is the decimal separator.'
        )
    text = pc.if_else(pc.match_substring_regex(text, NUMBER_PATTERN), text, NULL_STRING)
    return pc.if_else(pc.is_finite(text.cast(pa.float64())), text, NULL_STRING)


def format_degrees(degrees: pa.Array) -> pa.Array:
    """Format `degrees` as strings with 5 decimal places, a precision of about one metre."""
    return pc.round(degrees, 5).cast(pa.decimal128(8, 5), safe=False).cast(pa.string())


def parse_vectors(cells: pa.Array, column: str) -> pa.Array:
    """Parse `cells` of `column` as float32 lists, with null for vectors that are empty, all zeros or not finite."""
    try:
        if not (pa.types.is_list(cells.type) and is_numeric(cells.type.value_type)):
            stripped = to_trimmed_text(pc.utf8_trim(to_trimmed_text(cells), "[](){}"))
            cells = pc.split_pattern_regex(stripped, r"[\s,;]+")
        vectors = cells.cast(VECTOR_TYPE, safe=False)
    except pa.ArrowInvalid:
        raise FileParseError(
            f'"{column}" is declared a vector, but contains non-numeric values. '
            "Write each vector as [0.1, 0.2], or remove the column from `kinds`."
        ) from None
    elements = vectors.flatten().to_numpy(zero_copy_only=False)
    row_indices = np.repeat(np.arange(len(vectors)), pc.list_value_length(vectors).fill_null(0).to_numpy())
    is_usable = np.zeros(len(vectors), bool)
    is_usable[row_indices[elements != 0]] = True
    is_usable[row_indices[~np.isfinite(elements)]] = False
    return vectors.take(pa.array(np.arange(len(vectors)), mask=~is_usable))


def format_id_examples(ids: pa.Array | list[str]) -> str:
    """Format the first 3 `ids` for a message: quoted, escaped and truncated to 60 characters."""
    examples = ids[:3] if isinstance(ids, list) else ids[:3].to_pylist()
    return ", ".join('"' + repr(text[:60])[1:-1] + '"' for text in examples)
