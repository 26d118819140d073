"""A fake of the parts of GitHub's REST API that are used, written from its documentation, with
real repositories behind it."""

import base64
import itertools
import json
import re
import subprocess

from tests.support.sites import Site, reply

NAME, TOKEN = "kim/shop", "github_pat_0123456789abcdef"
BUGGY = "def total(prices):\n    return sum(prices[1:])\n"
TEST = """import unittest

from shop import total


class Totals(unittest.TestCase):
    def test_all_count(self):
        self.assertEqual(total([1, 2]), 3)
"""
FIX = """--- a/shop.py
+++ b/shop.py
@@ -1,2 +1,2 @@
 def total(prices):
-    return sum(prices[1:])
+    return sum(prices)
"""
CHECKS = ("--test", "python3 -m unittest", "--lint", "! grep -n TODO *.py")


def git(folder, *arguments):
    line = ["git", "-C", folder, "-c", "user.name=Kim", "-c", "user.email=kim@example.test"]
    return subprocess.check_output([*line, *arguments], text=True, stderr=subprocess.PIPE).strip()


def new_file(name, lines=1):
    return f"--- /dev/null\n+++ b/{name}\n@@ -0,0 +1,{lines} @@\n" + "+x = 1\n" * lines


def _error(status, message, *details, **headers):
    errors = [{"resource": "PullRequest", "code": "custom", "message": each} for each in details]
    return reply({"message": message, "errors": errors, "status": str(status)}, status, **headers)


class GitHub(Site):
    """`pages` come first, for a failure. A request in `drops` is done, but gets no reply."""

    def __init__(self, root):
        super().__init__()
        self.checkout, self.bare = root / "shop", root / "shop.git"
        self.pulls, self.comments, self.drops = {}, {}, set()
        self.runs, self.statuses, self._ids = [], [], itertools.count(100)
        self.issues = {7: {"title": "The first price is lost", "body": "total([1, 2]) gives 2."}}
        self.checkout.mkdir()
        (self.checkout / "shop.py").write_text(BUGGY)
        (self.checkout / "test_shop.py").write_text(TEST)
        git(root, "init", "--bare", "--initial-branch=main", self.bare)
        git(self.checkout, "init", "--initial-branch=main")
        git(self.checkout, "add", ".")
        git(self.checkout, "commit", "-m", "Add up prices")
        git(self.checkout, "remote", "add", "origin", "../shop.git")
        git(self.checkout, "push", "origin", "main")

    def add_to(self, owner, *flags):
        settings = ("--github", NAME, "--api", self.url, "--token-stdin", *CHECKS, *flags)
        return owner.json("add", "repo", self.checkout, *settings, stdin=TOKEN)

    def branches(self):
        listed = git(self.bare, "for-each-ref", "--format=%(refname:short) %(objectname)")
        return dict(line.split() for line in listed.splitlines())

    def answer(self, request):
        if request.path in self.pages:
            return super().answer(request)
        if request.path.startswith("/shop.git/"):
            return self._over_http(request)
        if request.headers["Authorization"] != f"Bearer {TOKEN}":
            return _error(401, "Bad credentials")
        path = request.path.removeprefix(f"/repos/{NAME}")
        number = int(found[0]) if (found := re.search(r"(?<=/)\d+\b", path)) else None
        route = re.sub(r"(?<=/commits/)\w+|(?<=/)\d+\b", "N", path)
        try:
            answer = self._routed(f"{request.method} {route}", request, number)
        except KeyError:
            return _error(404, "Not Found")
        return None if (request.method, path) in self.drops else answer

    def _routed(self, route, request, number):
        size, page = int(request.query.get("per_page", 30)), int(request.query.get("page", 1))
        shown, page_url = slice((page - 1) * size, page * size), f"https://github.example/{NAME}"
        said = [each for each in self.comments.values() if each["issue"] == number]
        match route:
            case "GET ":
                return reply({"full_name": NAME, "default_branch": "main"})
            case "GET /issues/N":
                known = {"number": number, "state": "open", "comments": len(said), "user": None}
                known |= {"labels": [{"name": "bug"}], "html_url": f"{page_url}/issues/{number}"}
                return reply(known | self.issues[number])
            case "GET /issues/N/comments":
                return reply(said[shown])
            case "POST /issues/N/comments":
                id = next(self._ids)
                self.comments[id] = json.loads(request.body) | {
                    "id": id,
                    "issue": number,
                    "user": {"login": "kim"},
                }
                self.comments[id]["html_url"] = f"{page_url}/issues/{number}#issuecomment-{id}"
                return reply(self.comments[id], 201)
            case "GET /issues/comments/N":
                return reply(self.comments[number])
            case "DELETE /issues/comments/N":
                del self.comments[number]
                return reply(b"", 204)
            case "GET /pulls":
                return reply(self._open(request.query["head"].removeprefix("kim:"))[shown])
            case "POST /pulls":
                return self._pull(json.loads(request.body), page_url)
            case "GET /pulls/N":
                return reply(self.pulls[number])
            case "PATCH /pulls/N":
                self.pulls[number] |= json.loads(request.body)
                return reply(self.pulls[number])
            case "GET /commits/N/check-runs":
                return reply({"total_count": len(self.runs), "check_runs": self.runs[shown]})
            case "GET /commits/N/status":
                return reply({"state": "pending", "statuses": self.statuses[shown]})
        raise KeyError(route)

    def _open(self, branch):
        return [
            p for p in self.pulls.values() if (p["head"]["ref"], p["state"]) == (branch, "open")
        ]

    def _pull(self, asked, page_url):
        branches, head = self.branches(), asked["head"]
        if self._open(head):
            return _error(
                422, "Validation Failed", f"A pull request already exists for kim:{head}."
            )
        if not {head, asked["base"]} <= branches.keys():
            return _error(422, "Validation Failed")
        number = next(self._ids)
        self.pulls[number] = asked | {
            "number": number,
            "state": "open",
            "merged": False,
            "base": {"ref": asked["base"]},
            "html_url": f"{page_url}/pull/{number}",
            "head": {"ref": head, "sha": branches[head]},
        }
        return reply(self.pulls[number], 201)

    def _over_http(self, request):
        """git's own server, behind the token."""
        basic = base64.b64encode(f"x-access-token:{TOKEN}".encode()).decode()
        if request.headers["Authorization"] != f"Basic {basic}":
            return reply("", 401, www_authenticate='Basic realm="GitHub"')
        env = {
            "GIT_PROJECT_ROOT": self.bare.parent,
            "GIT_HTTP_EXPORT_ALL": "1",
            "REMOTE_USER": "kim",
            "REQUEST_METHOD": request.method,
            "PATH_INFO": request.path,
            "PATH": "/usr/bin:/bin",
            "QUERY_STRING": request.target.partition("?")[2],
            "CONTENT_TYPE": request.headers.get("Content-Type", ""),
        }
        said = subprocess.check_output(["git", "http-backend"], input=request.body, env=env)
        head, _, body = said.partition(b"\r\n\r\n")
        return 200, dict(line.split(": ", 1) for line in head.decode().splitlines()), body
