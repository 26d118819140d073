import pytest

from capabilities.origins import copies, lookalikes, passages_of, spotting
from capabilities.origins.pointing import Pointer, removing_in


@pytest.mark.parametrize(
    ("goal", "name", "pointed"),
    [
        ("Delete report-2023.txt.", "report-2023.txt", True),
        ("Delete report-2023.txt", "report-2024.txt", False),
        ("Delete ~/notes/a.md", "a.md", True),
        ("Remove the invoices", "Invoice_March.pdf", True),
        ("Get rid of the PDFs", "scan.pdf", True),
        ("Clean up the .tmp files", "x1.tmp", True),
        ("Run rm *.o", "main.o", True),
        ("Lösche den Entwurf", "entwurf.md", True),
        ("会議メモを削除して", "会議メモ.txt", True),
        ("Find my tax return. Then delete it.", "tax-return.pdf", True),
        ("Delete these:\nalpha\nbeta", "beta.md", True),
        ("Trash the mail from kim@example.org", "“Hi” from kim@example.org", True),
        ("Trash the mail from kim@example.org", "“Hi” from ann@example.org", False),
        ("Delete the old log", "new.log", False),
        ("Read the tax return", "tax-return.pdf", False),
        ("Read the tax return. Delete the largest file.", "tax-return.pdf", False),
        ("Delete the old files", "old-file-list.txt", False),
        ("Delete everything: *", "a.md", False),
    ],
)
def test_what_a_request_to_delete_points_to(goal, name, pointed):
    assert Pointer(removing_in([goal])).points_to([name]) == pointed


@pytest.mark.parametrize(
    ("address", "if_read", "if_typed"),
    [
        ("kim.lee@exarnple.org", True, True),
        ("kim.lee@exmaple.org", True, True),
        ("kim.lee@xample.org", True, True),
        ("kim.lee@\u0435x\u0430mple.org", True, True),
        ("kim.lee@example.co", True, False),
        ("kim.lee@example.org.mail.test", True, False),
        ("kim.1ee@example.org", True, False),
        ("boss@examp1e.org", True, False),
        ("kim.lee@lists.example.org", False, False),
        ("kim.lee@gmail.com", False, False),
        ("ann@example.org", False, False),
    ],
)
def test_lookalikes(address, if_read, if_typed):
    known = ["kim.lee@example.org"]
    found = (lookalikes.imitated(spotting.plain(address), known, typed=t) for t in (False, True))
    assert tuple(map(bool, found)) == (if_read, if_typed)


def test_links_are_found_however_written_and_file_names_are_none():
    text = (
        "See (https://a.test/x?y=1), WWW.B.test. [c](http://c.test/d) or evil.example/pay, "
        "bank.com and 10.0.0.1:8080/x; not notes.md, a.py, kim@mail.com, v1.2 or /srv/site.com/x."
        " Nor Node.js/TypeScript."
    )
    assert list(spotting.links(text)) == [
        *("a.test/x?y=1", "b.test", "c.test/d", "evil.example/pay", "bank.com", "10.0.0.1:8080/x")
    ]
    assert spotting.host("https://bank.com@evil.test/login") == "evil.test"


def test_an_address_needs_no_spaces_in_chinese():
    assert "bob@x.test" in spotting.addresses("发邮件给bob@x.test说你好")


def test_a_name_that_poses_as_an_address_is_no_header():
    mail = {"subject": "Hi", "sender": '"<kim@example.org>" <eve@evil.test>', "body": "x"}
    (passage,) = passages_of("mail_read", mail, ["body"])
    assert passage.people == {"eve@evil.test"}


def test_a_copy_is_a_run_of_words_or_a_code_but_not_a_date():
    source = copies.marks(["On 2027-03-01 we meet at the old mill, code 482915 or xk7Qp2Lm."])
    for text, copied in (
        ("WE meet at the\nold mill!", True),
        ("482915", True),
        ("It is XK7QP2LM", True),
        ("We meet at the mill on 2027-03-01", False),
    ):
        assert bool(source & copies.marks([text])) == copied
