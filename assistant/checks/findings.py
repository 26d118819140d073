"""All the checks that code makes of an answer. No I/O."""

from collections.abc import Iterable
from typing import Any

from assistant.checks import conduct, wording
from assistant.checks.citations import citations
from assistant.checks.evidence import Evidence
from assistant.checks.receipts import unproven
from assistant.checks.unread import unread

FLAGS_OF_A_KIND = 5


def findings(answer: str, evidence: Evidence) -> dict[str, list[dict[str, Any]]]:
    cited, own = citations(answer, evidence), wording.without_echoes(answer, evidence)
    claims = dict(unproven(own, evidence))
    flags = [
        *_flags("no_receipt", claims.values()),
        *_flags("never_read", unread(own, evidence, claims)),
        *_flags("ignored_error", conduct.ignored_errors(answer, evidence)),
        *_flags("over_calling", conduct.over_calling(evidence, len(cited))),
        *_flags("ran_once", conduct.ran_once(evidence) if evidence.by_owner else ()),
    ]
    return {"citations": cited, "flags": flags}


def _flags(kind: str, texts: Iterable[str]) -> list[dict[str, str]]:
    return [{"kind": kind, "text": text} for text in dict.fromkeys(texts)][:FLAGS_OF_A_KIND]
