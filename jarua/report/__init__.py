"""Reporting on a finished run: evaluation, audits, pair explanations and the HTML report."""
