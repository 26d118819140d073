"""How often a paraphrase finds its document: python -m tests.benchmarks.paraphrases [SET]."""

import argparse
import tempfile
import tomllib
from pathlib import Path

from tests.support.owner import Owner, eventually

MODEL = "Xenova/all-MiniLM-L6-v2"
TOP = 5


def score(given, model):
    with (
        tempfile.TemporaryDirectory() as root,
        Owner(Path(root), f'search_model = "{model}"\n') as owner,
    ):
        (folder := owner.root / "papers").mkdir()
        # The names say nothing, so only the text can be matched.
        for name, text in given["documents"].items():
            (folder / f"{name}.txt").write_text(text + "\n")
        owner.folder("papers")
        owner.api.post("sync")

        def search(query):
            return owner.read("files_search", query=query, limit=TOP)

        def names(query):
            return [Path(hit["path"]).stem for hit in search(query)["hits"]]

        if model:
            eventually(lambda: "Search by meaning" not in search("zzz").get("note", ""), 300)
        ranked = {name: names(query) for name, query in given["queries"].items()}
        top = sum(name in found for name, found in ranked.items())
        first = sum([name] == found[:1] for name, found in ranked.items())
        print(f"{model or 'keywords alone'}: {top} in the top {TOP}, {first} first")
        if unrelated := given.get("unrelated"):
            answered = sum(bool(names(query)) for query in unrelated)
            print(f"  {answered} of {len(unrelated)} unrelated queries found something")


if __name__ == "__main__":
    sets = tomllib.loads(Path(__file__).with_suffix(".toml").read_text())
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("set", nargs="?", default="scored", choices=sets)
    given = sets[parser.parse_args().set]
    print(f"{len(given['queries'])} model-labelled queries, {len(given['documents'])} documents")
    for model in ("", MODEL):
        score(given, model)
