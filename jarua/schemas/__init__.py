"""The Arrow schemas, JSON record types and file names that the stages, reports and CLI have in common."""
