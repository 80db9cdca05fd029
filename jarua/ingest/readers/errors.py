"""The exception that readers and parsers raise for invalid input."""


class FileParseError(Exception):
    """A file cannot be parsed. The message states the cause and the fix; the handler prepends the file's name."""
