"""Small documents in each format, with only the parts that a test needs."""

import io
import zipfile

import pypdf
from pypdf.generic import DecodedStreamObject, DictionaryObject, NameObject, NumberObject

USUAL = "http://schemas.openxmlformats.org/{}/2006/{}"
STRICT = "http://purl.oclc.org/ooxml/{}/{}"


def zipped(parts):
    out = io.BytesIO()
    with zipfile.ZipFile(out, "w", zipfile.ZIP_DEFLATED) as archive:
        for name, content in parts.items():
            archive.writestr(name, content)
    return out.getvalue()


def xml(root, inner, family=USUAL):
    spaces = {
        "xmlns": family.format("markup", "main"),
        "xmlns:w": family.format("wordprocessingml", "main"),
        "xmlns:r": family.format("officeDocument", "relationships"),
    }
    return f"<{root} {' '.join(f'{k}={v!r}' for k, v in spaces.items())}>{inner}</{root}>"


def links(*targets):
    """Each target is a kind and a part. Their ids are r1, r2 and so on."""
    each = (
        f'<Relationship Id="r{number}" Type="http://x.test/{kind}" Target="{part}"/>'
        for number, (kind, part) in enumerate(targets, 1)
    )
    return f"<Relationships>{''.join(each)}</Relationships>"


def office(root, inner, linked=(), family=USUAL, more=None):
    """`linked` holds the kind and the content of each part that the main one refers to."""
    names = [f"part{number}.xml" for number in range(1, len(linked) + 1)]
    return zipped(
        {
            "_rels/.rels": links(("officeDocument", "/in/Main2.xml")),
            "in/main2.xml": xml(root, inner, family),
            "in/_rels/main2.xml.rels": links(*zip([k for k, _ in linked], names, strict=True)),
            **{f"in/{name}": content for name, (_, content) in zip(names, linked, strict=True)},
            **(more or {}),
        }
    )


def run(text):
    return f"<r><t>{text}</t></r>"


def paragraph(text):
    return f"<p>{run(text)}</p>"


def xlsx(cells, pattern="General", settings=""):
    """One row. Style 1 has the number format `pattern`, and there is one shared string."""
    styles = (
        f"<numFmts><numFmt numFmtId='164' formatCode='{pattern}'/></numFmts>"
        "<fills><fill/></fills><fonts><font><family val='99'/></font></fonts>"
        "<cellXfs><xf/><xf numFmtId='164'/><xf numFmtId='14'/></cellXfs>"
    )
    sheet = f"<dimension ref='A1'/><sheetData><row>{cells}</row></sheetData>"
    strings = f"<si>{run('Wheel')}{run('barrow')}<rPh><t>aid</t></rPh></si>"
    return office(
        "workbook",
        f"{settings}<sheets><sheet name='Costs' r:id='r1'/></sheets>",
        [
            ("worksheet", xml("worksheet", sheet)),
            ("styles", xml("styleSheet", styles)),
            ("sharedStrings", xml("sst", strings)),
        ],
    )


def odf(body, master="", manifest=""):
    return zipped(
        {
            "content.xml": xml("document-content", f"<body>{body}</body>"),
            "styles.xml": xml("document-styles", f"<master-page>{master}</master-page>"),
            "META-INF/manifest.xml": xml("manifest", manifest),
        }
    )


PICTURE = object()


def _object(value):
    if isinstance(value, dict):
        return DictionaryObject({NameObject(f"/{k}"): _object(v) for k, v in value.items()})
    if isinstance(value, int):
        return NumberObject(value)
    return NameObject(value) if value.startswith("/") else pypdf.generic.TextStringObject(value)


def pdf(*pages, password=None, marks=()):
    """A page is a list of lines, of which `PICTURE` fills the page. `marks` go on the first."""
    writer = pypdf.PdfWriter()
    font = {"Type": "/Font", "Subtype": "/Type1", "BaseFont": "/Helvetica"}
    for lines in pages:
        page, stream = writer.add_blank_page(600, 800), DecodedStreamObject()
        resources = {"Font": {"F": font | {"Encoding": "/WinAnsiEncoding"}}}
        if PICTURE in lines:
            resources["XObject"] = {"I": {"Subtype": "/Image", "Width": 1200, "Height": 1600}}
        shown = (f"<{line.encode('cp1252').hex()}> Tj T*" for line in lines if line is not PICTURE)
        stream.set_data(f"BT /F 12 Tf 14 TL 50 700 Td {' '.join(shown)} ET".encode())
        page[NameObject("/Resources")] = _object(resources)
        page.replace_contents(stream)
    for mark in marks:
        writer.add_annotation(0, _object(mark))
    if password is not None:
        writer.encrypt(password, "the owner's", algorithm="AES-128")
    out = io.BytesIO()
    writer.write(out)
    return out.getvalue()
