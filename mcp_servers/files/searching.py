"""The tools that search files: by words and meaning, and line by line."""

import time
import unicodedata
from collections.abc import Iterator
from functools import reduce
from operator import or_
from pathlib import Path
from typing import Annotated

from capabilities.errors import EquerryError
from capabilities.text import count
from mcp_servers.files import items, locate, walking
from mcp_servers.files.catalog import Catalog
from mcp_servers.files.results import FileHit, FileHits
from mcp_servers.files.server import Files
from mcp_servers.kit import documents, paths, words
from mcp_servers.kit.index import Filter, Hit, uncounted
from mcp_servers.kit.tools import Call, Toolbox, about

GREP_SECONDS = 30
_LINE_CHARACTERS = 300

toolbox = Toolbox()


@toolbox.tool("read", "Search files", untrusted=("hits",))
def files_search(
    files: Files,
    call: Call,
    query: Annotated[str, about("A few keywords", max_length=2000)],
    limit: Annotated[int, about("At most this many files, up to 100", ge=1, le=100)] = 8,
) -> FileHits:
    """Look up facts in the owner's documents and notes. Gives the matching passages."""
    catalogs: dict[Catalog, list[str]] = {}
    for root in call.scope.read:
        catalogs.setdefault(_catalog_of(files, root), []).append(root)
    notes, within = list[str](), {}
    partly = call.scope.withholds
    for each, granted in catalogs.items():
        if caveats := each.current(call.scope):
            notes += caveats
            # They can name folders, in any grant that lies inside this one.
            call.cited.update(root for root in call.scope.read if paths.within(root, each.root))
        within[each.index] = Filter()
        if each.root not in granted:
            inside = (Filter("instr(id || '/', ?) = 1", (root + "/",)) for root in granted)
            within[each.index], partly = reduce(or_, inside), True
        for hidden in call.scope.hidden:
            if paths.within(hidden, each.root) or paths.within(each.root, hidden):
                within[each.index] &= Filter("instr(id || '/', ?) != 1", (hidden + "/",))
    # Where granted folders nest, a file is found once in each.
    found = files.meaning.search(query, within, (limit + 1) * len(catalogs))
    hits: dict[str, Hit] = {}
    for _, hit in found.hits:
        if roots := paths.roots_of(call.scope, "read", hit.id):
            hits.setdefault(hit.id, hit)
            call.cited.update(roots)
    if len(hits) > limit:
        notes.append("More files match. Raise `limit`, or add a keyword.")
    lack = uncounted(found.note) if partly else found.note
    return FileHits(
        hits=[_shown(hit, query, hit.id in found.close) for hit in list(hits.values())[:limit]],
        note=" ".join(filter(None, (*notes, lack))) or None,
    )


def _catalog_of(files: Files, root: str) -> Catalog:
    """A grant may be over a subfolder, which has no index of its own."""
    holding = [each for name, each in files.catalogs.items() if paths.within(root, name)]
    if not holding:
        raise EquerryError("unavailable", "The sources have just changed. Search again.")
    return max(holding, key=lambda each: len(each.root))


def _shown(hit: Hit, query: str, by_meaning: bool) -> FileHit:
    line = hit.passage.line + words.best_line(hit.passage.text, query)
    return FileHit.at(
        hit.id,
        line,
        items.outline(hit),
        snippet=words.snippet(hit.passage.text, query, items.PASSAGE_CHARACTERS),
        by_meaning=by_meaning or None,
        note=hit.fields.get("fault"),
    )


@toolbox.tool(
    "read",
    "Find lines",
    untrusted=("hits",),
    self_explaining=True,
    cues=("grep", "regex", "regular expression", "exact text", "exact phrase", "every line"),
)
def files_grep(
    files: Files,
    call: Call,
    pattern: Annotated[str, about("The exact text", min_length=1, max_length=2000)],
    path: Annotated[str | None, about("A file or folder; all granted ones if left out")] = None,
    name: Annotated[str | None, about("Only files named like this, such as *.py")] = None,
    regex: Annotated[bool, about("The pattern is a regular expression")] = False,
    ignore_case: Annotated[bool, about("Upper and lower case are alike")] = False,
    limit: Annotated[int, about("At most this many lines, up to 500", ge=1, le=500)] = 50,
    offset: Annotated[int, about("Skip this many lines", ge=0)] = 0,
) -> FileHits:
    """Find every line that has an exact text, or matches a regular expression."""
    import regex as engine

    wanted = unicodedata.normalize("NFC", pattern)
    try:
        flags = engine.MULTILINE | engine.IGNORECASE * ignore_case
        compiled = engine.compile(wanted if regex else engine.escape(wanted), flags)
    except (engine.error, RecursionError, OverflowError) as error:
        raise EquerryError(
            "invalid_argument", f"That is no regular expression ({error}). Correct it."
        ) from None
    deadline, denied, unread = time.monotonic() + GREP_SECONDS, list[str](), list[str]()
    notes: list[str] = []

    def matches() -> Iterator[FileHit]:
        for file in _candidates(locate.folders(call, path, notes), call, name, denied):
            catalog = _catalog_of(files, paths.allowed(call.scope, "read", Path(file)))
            try:
                is_page = file.lower().endswith((".html", ".htm"))
                document = items.read(Path(file), raw=True) if is_page else catalog.text(file)
            except (EquerryError, OSError) as error:
                binary = isinstance(error, EquerryError) and error.code == "invalid_argument"
                unread.extend([file] * (documents.is_document(file) or not binary))
                continue
            text, start, line = document.text, 0, 1
            while start < len(text):
                if (left := deadline - time.monotonic()) <= 0:
                    raise TimeoutError
                if not (match := compiled.search(text, start, timeout=left, concurrent=True)):
                    break
                line += text.count("\n", start, match.start())
                first = max(text.rfind("\n", 0, match.start()) + 1, match.start() - 100)
                start = text.find("\n", match.start()) + 1 or len(text)
                snippet = text[first : min(start, first + _LINE_CHARACTERS)].rstrip("\n")
                yield FileHit.at(file, line, document, snippet=snippet)
                line += 1

    hits = []
    try:
        for number, hit in enumerate(matches()):
            call.cited.update(paths.roots_of(call.scope, "read", hit.path))
            if number == offset + limit:
                notes.append(f"More lines match. For them, pass offset={number}.")
                break
            hits += [hit] * (number >= offset)
    except TimeoutError:
        notes.append(f"Stopped after {GREP_SECONDS} s. Narrow `path`, `name` or the pattern.")
    if name and not hits:
        notes.append("Dot files and ignored files are searched only if `path` names them.")
    if unread:
        notes.append(f"{count(len(unread), 'file')} could not be read, such as {unread[0]}.")
    for named in (*unread[:1], *denied):
        call.cited.update(paths.roots_of(call.scope, "read", named))
    return FileHits(
        hits=hits, note=" ".join([*notes, walking.denial(denied) or ""]).strip() or None
    )


def _candidates(tops: list[Path], call: Call, name: str | None, denied: list[str]) -> list[str]:
    found: set[str] = set()
    for top in tops:
        ignore = walking.Ignore(paths.allowed(call.scope, "read", top))
        # What is asked for by its path is searched, ignored or not.
        rules = None if ignore.leaves_out(str(top)) else ignore
        found.update(
            entry.path
            for entry in walking.walk(top, call.scope, rules, denied)
            if entry.is_file(follow_symlinks=False) and locate.matches(entry.path, top, name)
        )
        found.update([str(top)] * (top.is_file() and locate.matches(str(top), top.parent, name)))
    return sorted(found)
