"""Spreadsheets for tests."""

import io
import zipfile
from xml.sax.saxutils import escape

OFFICE = "http://schemas.openxmlformats.org/officeDocument/2006/relationships"


def workbook(**sheets):
    """The least that makes an .xlsx file. A sheet whose name starts with `hidden` is hidden, and #N/A belongs in B2."""

    def cell(value):
        if value == "#N/A":
            return '<c r="B2" t="e"><v>#N/A</v></c>'
        if isinstance(value, str):
            return f'<c t="inlineStr"><is><t>{escape(value)}</t></is></c>'
        return f'<c t="b"><v>{value:d}</v></c>' if isinstance(value, bool) else f"<c><v>{value}</v></c>"

    states = {name: "hidden" if name.startswith("hidden") else "visible" for name in sheets}
    listed = "".join(f'<sheet name="{name}" state="{state}" r:id="{name}"/>' for name, state in states.items())
    links = "".join(
        f'<Relationship Id="{name}" Type="{OFFICE}/worksheet" Target="worksheets/{name}.xml"/>' for name in sheets
    )
    with zipfile.ZipFile(content := io.BytesIO(), "w") as book:
        root = f'<Relationship Id="book" Type="{OFFICE}/officeDocument" Target="xl/workbook.xml"/>'
        book.writestr("_rels/.rels", f"<Relationships>{root}</Relationships>")
        book.writestr("xl/workbook.xml", f'<workbook xmlns:r="{OFFICE}"><sheets>{listed}</sheets></workbook>')
        book.writestr("xl/_rels/workbook.xml.rels", f"<Relationships>{links}</Relationships>")
        for name, rows in sheets.items():
            data = "".join(f"<row>{''.join(map(cell, row))}</row>" for row in rows)
            book.writestr(
                f"xl/worksheets/{name}.xml",
                f"<worksheet><sheetData>{data}</sheetData></worksheet>",
                zipfile.ZIP_DEFLATED,
            )
    return content.getvalue()
