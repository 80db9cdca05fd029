"""Select the profile columns that are attributes, and infer each one's data type: text, number or vector."""

from collections import Counter, defaultdict
from collections.abc import Collection, Mapping, Sequence
from typing import NamedTuple

import pyarrow as pa
import pyarrow.compute as pc

from jarua.config.inputs import Column, DeclaredType, Inputs, ProfileTable, normalize_column_name
from jarua.errors import format_suggestion
from jarua.ingest.converters.derived_columns import COORDINATES_ATTRIBUTE, find_derived_columns
from jarua.ingest.diagnostics import Diagnostics
from jarua.ingest.ids.labelled_pair import LabelledPair
from jarua.ingest.inference.field_types import FieldTypeDetector
from jarua.ingest.inference.technical_columns import TechnicalColumnDetector
from jarua.ingest.mapping import MappedBatch
from jarua.ingest.parsing import values
from jarua.ingest.parsing.coordinates import CoordinateParser, parse_degrees
from jarua.ingest.readers import limits
from jarua.ingest.readers.batches import ColumnBatch, list_path_prefixes
from jarua.ingest.readers.errors import FileParseError
from jarua.normalization import FIELD_TYPE_SPECS
from jarua.schemas.tables import NetworkName
from jarua.schemas.types import AttributeType, FieldType


class ValueOrigin(NamedTuple):
    """Where a value was read. Errors report `path`, and warnings report `table`."""

    table: str
    path: str


class AttributeConverter:
    """Converts profile values batch by batch, and then resolves one data type for each attribute."""

    def __init__(self, inputs: Inputs, diagnostics: Diagnostics) -> None:
        self.inputs, self.diagnostics = inputs, diagnostics
        self.field_type_detector, self.coordinate_parser = FieldTypeDetector(), CoordinateParser()
        self.available_names: set[str] = set()
        self.renamed_columns: set[str] = set()
        self.declared_types: dict[str, DeclaredType] = dict(inputs.kinds)
        self.attributes_by_network: dict[NetworkName, set[str]] = {
            network_name: set() for network_name in inputs.networks_by_name
        }
        self.derived_columns: dict[str, tuple[str, str]] = {}
        """For each derived attribute, the two columns from which it was built."""
        self.observed_types: defaultdict[str, dict[str | int, ValueOrigin]] = defaultdict(dict)
        """By attribute, an origin of each observed type: "text", "digits" (numeric text), "number" or a vector length.
        """
        self.numeric_value_counts: Counter[tuple[str, ValueOrigin]] = Counter()
        self.invalid_number_counts: Counter[tuple[str, ValueOrigin]] = Counter()
        self.technical_column_detector = TechnicalColumnDetector()

    def convert_batch(self, network_name: NetworkName, rows: MappedBatch) -> dict[str, pa.Array]:
        """Return the typed attribute columns of `rows` by name, and update the type inference statistics."""
        mapping = self._get_renamed_columns(rows)
        self.available_names |= set(mapping)
        self.declared_types = rows.table.kinds | self.declared_types
        limits.validate_column_count(len(self.available_names))
        kept = (
            name
            for name, columns in mapping.items()
            if columns and not set(list_path_prefixes(name)) & set(self.inputs.ignore)
        )
        typed = {
            name: self._convert_column(rows, name, rows.get_cells(f"attributes.{name}", mapping[name])) for name in kept
        }
        texts = {name: cells for name, cells in typed.items() if cells.type == pa.string()}
        self.technical_column_detector.observe_batch(network_name, rows.file, rows.ids["id"], texts)
        typed = self._add_derived_columns(rows, typed)
        for name, cells in typed.items():
            if cells.null_count < len(cells):
                self.attributes_by_network[network_name].add(name)
                if cells.type == pa.string() and self._can_have_field_type(name):
                    self.field_type_detector.observe_values(
                        network_name, name, cells, self._get_declared_field_type(name)
                    )
        return typed

    def _add_derived_columns(self, rows: MappedBatch, typed: dict[str, pa.Array]) -> dict[str, pa.Array]:
        """Add the derived name and coordinates to `typed`. Name parts are kept; latitude and longitude are removed."""
        undeclared_text_columns = [
            name for name, cells in typed.items() if cells.type == pa.string() and name not in self.declared_types
        ]
        for derived_name, names in find_derived_columns(undeclared_text_columns).items():
            parts = [typed[name] for name in names]
            if derived_name in self.inputs.ignore or (
                derived_name in typed and typed[derived_name].type != pa.string()
            ):
                continue
            if derived_name == COORDINATES_ATTRIBUTE:
                if any(parse_degrees(part).null_count == len(part) > part.null_count for part in parts):
                    continue  # no value parses as degrees
                point = self.coordinate_parser.parse_points(rows.scan.table_name, *map(typed.pop, names))
                parts = list(map(values.format_degrees, point))
            self.derived_columns[derived_name], joined = names, values.join_nonempty(parts)
            typed[derived_name] = pc.coalesce(typed[derived_name], joined) if derived_name in typed else joined
            self.available_names.add(derived_name)
            self.observed_types[derived_name].setdefault("text", ValueOrigin(rows.scan.table_name, str(rows.file)))
        return typed

    def _get_declared_field_type(self, name: str) -> FieldType | None:
        """Return the field type that `kinds` declares for the attribute `name`, if any."""
        return next(
            (field_type for field_type in FIELD_TYPE_SPECS if field_type == self.declared_types.get(name)), None
        )

    def _can_have_field_type(self, name: str) -> bool:
        """Return whether the attribute `name` is undeclared, or declared as HTML or as a field type."""
        return self.declared_types.get(name, "html") in ("html", *FIELD_TYPE_SPECS)

    def resolve_field_types(self, dtypes: Mapping[str, AttributeType]) -> dict[str, FieldType]:
        """Return the declared or inferred field type (such as email or date) of each text attribute that has one."""
        texts = (name for name, type_name in dtypes.items() if type_name == "text" and self._can_have_field_type(name))
        return {
            name: type_name
            for name in texts
            if (type_name := self._get_declared_field_type(name) or self.field_type_detector.infer_field_type(name))
        }

    def find_unpaired_attributes(self, excluded: Mapping[NetworkName, Collection[str]]) -> dict[NetworkName, set[str]]:
        """Return each network's attributes that no other network has, except `excluded` and component columns."""
        attributes = {
            network_name: names - set(excluded[network_name])
            for network_name, names in self.attributes_by_network.items()
        }
        network_counts = Counter(name for names in attributes.values() for name in names)
        parts = {part for names in self.derived_columns.values() for part in names}
        return {
            network_name: {name for name in names - parts if network_counts[name] == 1 < len(attributes)}
            for network_name, names in attributes.items()
        }

    def _get_renamed_columns(self, rows: MappedBatch) -> dict[str, list[Column]]:
        """Return each attribute's source columns, keyed by its name after `rename`."""
        assert isinstance(rows.table, ProfileTable)
        selected, rename = self._select_attribute_columns(rows), rows.table.rename
        names = [rename.get(name, name) for name in selected]
        if duplicate_name := next((new_name for new_name in rename.values() if names.count(new_name) > 1), None):
            raise FileParseError(
                f'`rename` gives two attributes the name "{duplicate_name}". Rename or ignore the other one too.'
            )
        self.renamed_columns |= rename.keys() & selected.keys()
        return dict(zip(names, selected.values(), strict=True))

    def _select_attribute_columns(self, rows: MappedBatch) -> dict[str, list[Column]]:
        """Return the configured attributes, or else all columns that are not ignored, ids, times or relations."""
        assert isinstance(rows.table, ProfileTable)
        if (configured := rows.table.attributes) is not None:
            aliases = {
                name: {name, *(normalize_column_name(column.column) for column in columns)}
                for name, columns in configured.items()
            }
            return {name: configured[name] for name in configured if aliases[name].isdisjoint(rows.table.ignore)}
        same_path_tables = [table for _, table in self.inputs.iter_tables() if table.path == rows.table.path]
        field_columns = [
            *rows.table.get_columns_by_field().values(),
            *(getattr(table, name) for table in same_path_tables for name in table.id_fields),
        ]
        reserved = {
            *rows.table.ignore,
            *(normalize_column_name(column.column) for columns in field_columns for column in columns),
        }
        if isinstance(rows.batch, ColumnBatch):
            reserved = {parent for path in reserved for parent in list_path_prefixes(path)}
        list_paths = {
            normalize_column_name(path.partition("[]")[0])
            for path in (column.column for columns in field_columns for column in columns)
            if "[]" in path
        }
        names = (
            name
            for name in rows.batch.get_column_names()
            if name and name not in reserved and not list_paths & set(list_path_prefixes(name))
        )
        return {name: [Column(column=name)] for name in names}

    def resolve_dtypes(self) -> dict[str, AttributeType]:
        """Return the data type of each attribute that has a value. Numeric text is compatible with a numeric column.

        Also report invalid numbers, and unknown attribute names in `ignore`, `kinds` and `rename`.
        """
        valid_names = {parent for name in self.available_names for parent in list_path_prefixes(name)}
        to_rename = {
            name for _, table in self.inputs.iter_tables() for name in getattr(table, "rename", ())
        } - self.renamed_columns
        for key, names in ("ignore", self.inputs.ignore), ("kinds", [*self.declared_types]), ("rename", [*to_rename]):
            for name in sorted(set(names) - valid_names) if not self.diagnostics.errors else ():
                self.diagnostics.errors.append(
                    f'{key}: no profile has an attribute "{name}".{format_suggestion(name, valid_names)} '
                    f"Choose from: {', '.join(sorted(self.available_names)[:40])}."
                )
        for (name, origin), invalid_count in sorted(self.invalid_number_counts.items()):
            if 0 < invalid_count == self.numeric_value_counts[name, origin] and name in self.declared_types:
                self.diagnostics.errors.append(
                    f'{origin.path}: no value of "{name}" is a number. Remove it from `kinds`.'
                )
            elif invalid_count:
                self.diagnostics.warnings.append(
                    f'{origin.table}: {invalid_count:,} values of "{name}" are no number, and count as missing.'
                )
        return {
            name: self._resolve_dtype(name, observed)
            for name, observed in sorted(self.observed_types.items())
            if observed
        }

    def exclude_technical_columns(self, positive_pairs: Sequence[LabelledPair]) -> dict[NetworkName, list[str]]:
        """Return each network's technical columns (export artifacts, such as row indices), and warn about them.

        Columns that `kinds` declares with a data type, such as text or number, are kept.
        """
        kept = {name for name, declared_type in self.declared_types.items() if declared_type not in FIELD_TYPE_SPECS}
        detections = [
            detection
            for detection in self.technical_column_detector.detect_columns(positive_pairs)
            if detection.column_name not in kept
        ]
        tables = defaultdict[tuple[str, str], list[str]](list)
        for network_name, name, description in detections:
            tables[name, description].append(f"{network_name}.profiles")
        for (name, description), table_names in tables.items():
            self.diagnostics.warnings.append(
                f'{" and ".join(table_names)}: "{name}" {description}, so it is left out. '
                f"If it does tell who a user is, keep it with `kinds: {{{name}: text}}`."
            )
        return {
            network_name: [detection.column_name for detection in detections if detection.network_name == network_name]
            for network_name in self.attributes_by_network
        }

    def _resolve_dtype(self, name: str, observed: dict[str | int, ValueOrigin]) -> AttributeType:
        """Return the data type of the attribute `name` from its `observed` types, and report conflicts between them."""
        if any(isinstance(observed_type, int) for observed_type in observed):
            if len(observed) > 1:
                paths = {
                    f"a vector of {length}" if isinstance(length, int) else "no vector": origin.path
                    for length, origin in observed.items()
                }
                self.diagnostics.errors.append(
                    f'"{name}" is '
                    f"{' but '.join(f'{description} in {file}' for description, file in list(paths.items())[:3])}. "
                    f"Vectors compare only at one length. Declare it with `kinds: {{{name}: vector}}` if it is "
                    f"written as text, rename it in one network, or leave it out with `ignore: [{name}]`."
                )
            return "vector"
        if "number" in observed and "text" in observed:
            self.diagnostics.warnings.append(
                f'"{name}" is a number in {observed["number"].table} but text in {observed["text"].table}, '
                f"so it is compared as text. `kinds: {{{name}: number}}` compares it as a number."
            )
        return "number" if "number" in observed and "text" not in observed else "text"

    def _convert_column(self, rows: MappedBatch, name: str, cells: pa.Array) -> pa.Array:
        """Convert `cells` of the attribute `name` to vectors, numbers or cleaned text, and record the type."""
        declared_type = self.inputs.kinds.get(name) or rows.table.kinds.get(name)
        if pa.types.is_binary(cells.type) or pa.types.is_large_binary(cells.type):
            try:
                cells = cells.cast(pa.string())
            except pa.ArrowInvalid:
                raise FileParseError(f'"{name}" holds bytes that are not text. Set `ignore: [{name}]`.') from None
        cells = rows.repair_mojibake(name, cells)
        if declared_type in FIELD_TYPE_SPECS and pa.types.is_floating(
            cells.type
        ):  # pandas stores nullable integers as floats
            cells = pc.if_else(pc.is_finite(cells), cells, None).cast(pa.int64(), safe=False)
        if declared_type == "vector" or (
            not declared_type and pa.types.is_list(cells.type) and values.is_numeric(cells.type.value_type)
        ):
            is_text = pa.types.is_string(cells.type)
            typed = values.parse_vectors(values.clean_text(cells, rows.table.missing) if is_text else cells, name)
            observed = pc.unique(pc.list_value_length(typed).drop_null()).to_pylist()
        else:
            typed = values.clean_text(cells, rows.table.missing, html=declared_type == "html")
            if declared_type == "number" or (not declared_type and values.is_numeric(cells.type)):
                text, origin = typed, ValueOrigin(rows.scan.table_name, ", ".join(rows.table.path))
                typed = values.normalize_numbers(
                    text, name, None if values.is_numeric(cells.type) else rows.table.decimal
                )
                self.numeric_value_counts[name, origin] += len(text) - text.null_count
                self.invalid_number_counts[name, origin] += typed.null_count - text.null_count
                observed = ["number"]
            else:
                typed = rows.replace_null_sentinels(name, typed)
                observed = [
                    "digits" if pc.all(pc.match_substring_regex(typed, values.NUMBER_PATTERN)).as_py() else "text"
                ]
        for observed_type in observed if typed.null_count < len(typed) else ():
            self.observed_types[name].setdefault(observed_type, ValueOrigin(rows.scan.table_name, str(rows.file)))
        return typed
