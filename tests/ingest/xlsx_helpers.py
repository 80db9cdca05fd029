"""Build Excel workbooks for tests."""

import io

import openpyxl


def build_workbook(**sheets):
    """Return the bytes of an XLSX file with a sheet of rows for each keyword argument."""
    book, stream = openpyxl.Workbook(), io.BytesIO()
    for name, rows in sheets.items():
        sheet = book.create_sheet(name)
        for row in rows:
            sheet.append(row)
    book.save(stream)
    return stream.getvalue()
