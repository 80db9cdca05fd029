"""Literal types for attribute types, field types, token levels and engine names."""

from typing import Literal

AttributeType = Literal["text", "number", "vector"]
FieldType = Literal["name", "handle", "email", "phone", "date", "url", "place"]
TokenLevel = Literal["subword", "word"]
EngineName = Literal["embedded", "spark"]
