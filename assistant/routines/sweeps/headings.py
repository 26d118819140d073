"""The columns that a sweep knows, and what people call them."""

import re

from mcp_servers.kit.words import fold

# For each column its headings, the surest first.
Known = dict[str, str]

PERSON: Known = {
    "email": "email, email address, mail, mail address, customer email, client email, contact "
    "email, patient email, billing email, email 1 value, email adresse, courriel, correo",
    "name": "name, full name, contact name, customer name, client name, patient name, customer, "
    "client, patient, contact, company, bill to, kunde, nom, nombre",
    "first_name": "first name, given name, forename, vorname, prenom",
    "last_name": "last name, family name, surname, nachname",
    "channel": "channel, preferred channel, preferred contact, preferred contact method, contact "
    "method, contact preference, contact by, prefers, kanal",
    "zone": "zone, time zone, tz, zeitzone",
    "quiet": "quiet, quiet hours, quiet time, do not disturb, ruhezeit",
    "opt_out": "opt out, opted out, do not contact, unsubscribed",
}
# Known only to a sweep that texts. For any other, such a column is one of the owner's own.
PHONE: Known = {
    "phone": "mobile, mobile number, mobile phone, cell, cell phone, whatsapp, handy, portable, "
    "movil, phone, phone number, phone 1 value, telephone, tel, telefon, telefono"
}
_LINK = {"link": "link, payment link, booking link, url"}
APPOINTMENT: Known = _LINK | {
    "start": "start, starts, start date, appointment date, date time, date, when, day, datum",
    "time": "time, start time, appointment time, uhrzeit, heure, hora",
    "title": "title, appointment, service, treatment, subject, what, description",
    "location": "location, place, where, ort",
    "status": "status, state",
}
INVOICE: Known = _LINK | {
    "number": "invoice number, invoice no, invoice nr, invoice num, invoice id, invoice, inv no, "
    "number, no, nr, num, reference, ref, rechnungsnummer, rechnungsnr, rechnung, facture, factura",
    "due": "due date, date due, due on, due by, payment due, payable by, due, fallig am, fallig, "
    "falligkeit, falligkeitsdatum, echeance, vencimiento",
    "amount": "amount, invoice amount, total, invoice total, total amount, gross, sum, value, "
    "betrag, montant, importe",
    "balance": "balance, balance due, open balance, amount due, invoice amount due, outstanding, "
    "amount outstanding, owed, offen",
    "paid": "paid, is paid, paid on, paid date, date paid, payment date, bezahlt, bezahlt am, "
    "paye, pagado",
    "received": "amount paid, paid amount, invoice amount paid, received",
    "status": "status, payment status, invoice status, state, zahlungsstatus",
    "currency": "currency, currency code, wahrung, devise, moneda",
    "pdf": "pdf, pdf file, file, file name, attachment, document, datei",
}
SERVICE: Known = _LINK | {
    "service": "service, item, service type, equipment, vehicle, appliance, what, description, "
    "leistung",
    "due": "due date, date due, next due, next service, next service date, next service due, "
    "service due, due on, due, next, fallig am, fallig, falligkeit",
    "last": "last service, last serviced, last service date, last done, last visit, last",
    "months": "months, interval months, every months, interval, every",
    "status": "status, state",
}


def key(heading: str) -> str:
    """The same however it is spelt: `Due_Date`, `dueDate` and `Due date (local)`."""
    return re.sub(r"[\W_]+", "", re.sub(r"\(.*?\)|\[.*?\]", "", fold(heading)))


def placeholder(heading: str) -> str:
    """What a template calls a column of the owner's own."""
    return re.sub(r"\W+", "_", fold(heading)).strip("_")


def ranks(known: Known) -> dict[str, tuple[str, int]]:
    """For the key of each heading, its column and how sure that is."""
    return {
        key(heading): (column, rank)
        for column, headings in known.items()
        for rank, heading in enumerate(headings.split(","))
    }
