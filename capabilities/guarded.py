"""Keys and start-up files: what only a grant that names it can reach."""

import re
import sys

# On a Mac, most files that end in .key are Keynote's.
_KEY = r"[^/]*(?:server|client|priv|secret|master|tls|ssl)[^/]*\.key"
_KEYS = rf"""
    \.(?:ssh|gnupg|aws|azure|kube|docker|password-store|pki|mozilla|thunderbird)
    \.(?:netrc|pgpass|my\.cnf|npmrc|pypirc|git-credentials|vault-token|s3cfg|xauthority|authinfo)
    \.env(?:[._-](?!(?:example|sample|template|dist)(?:/|\Z))[^/]*)? [^/]+\.env
    \.[^/]*[_-]history \.cargo/credentials[^/]*
    id_(?:rsa|dsa|ecdsa|ed25519)(?:[_-][^/.]*)? authorized_keys2?
    (?!(?:ca|cacert|cert|chain|fullchain)\.pem)[^/]+\.(?:pem|p12|pfx|ppk|jks|keystore|kdbx)
    {_KEY if sys.platform == "darwin" else "[^/]+[.]key"}
    \.config/(?:gcloud|gh|rclone|op|google-chrome|chromium|bravesoftware) \.local/share/keyrings
    library/(?:keychains|cookies) library/application\ssupport/(?:google/chrome|firefox)
"""
_GIT = r"\.git/(?:(?:modules|worktrees)/.+/)?"
_START_UP = rf"""
    \.(?:profile|login|logout|bashrc|bash_(?:profile|login|logout|aliases)|t?cshrc|kshrc|envrc)
    \.(?:zshrc|zshenv|zprofile|zlogin|zlogout|oh-my-zsh|bashrc\.d|pam_environment)
    \.(?:xinitrc|xprofile|xsession|xsessionrc|vimrc|emacs|emacs\.d|tmux\.conf|gitconfig|forward)
    \.config/(?:autostart|systemd|environment\.d|fish|git|nvim) \.local/(?:bin|share/systemd)
    library/launch(?:agents|daemons) {_GIT}hooks/(?![^/]*\.sample\Z)[^/]+ \.(?:husky|githooks)
"""
_BACKUP = r"(?:~|[._-](?:bak|backup|old|orig|save))?"
# Installed packages carry sample keys, which are public.
PACKAGES = ("node_modules", "site-packages")
_RULES = re.compile(
    rf"(?is)/(?:(?P<package>{'|'.join(PACKAGES)})|(?P<key>{'|'.join(_KEYS.split())}){_BACKUP}"
    rf"|(?:{'|'.join(_START_UP.split())}){_BACKUP})(?=/|\Z)"
)
_GIT_SETTINGS = re.compile(rf"(?is)/(?:\.git|{_GIT}(?:config|config\.worktree|commondir))\Z")
_ON_THE_WAY = re.compile(r"(?is)/\.(?:git(?:/.*)?|config|local|local/share|cargo)\Z")

_PLAIN_POINTER = re.compile(
    r"(?:\.\./\.\.|gitdir: (?:.*/)?\.git/(?:modules|worktrees)(?:/\w[^/\n]*)+)\n"
)
_PLAIN_SECTION = re.compile(
    r"""(?ix)\[(?: core|user|init|pull|push|fetch|index|extensions
    |(?:remote|branch|submodule)(?:\ "[^"\\]+")? )\]"""
)
_PLAIN_SETTING = re.compile(
    r"""(?ix)(?: repositoryformatversion|filemode|bare|logallrefupdates|ignorecase|symlinks|eol
    |precomposeunicode|autocrlf|sparse(?:checkout(?:cone)?)?|worktree(?:config)?|objectformat|name
    |email|defaultbranch|(?:push)?url|fetch|prune|mirror|tagopt|remote|merge|rebase|ff|default
    |autosetupremote|active )\ =\ (?:(?!::).)*"""
)


def guard_of(path: str, root: str = "") -> str | None:
    """The key or start-up file that `path` is or lies in, unless a grant of `root` names that."""
    for found in _RULES.finditer(path):
        if found.end() > len(root):
            return None if found["package"] else path[: found.end()]
        if found["key"]:
            # A grant of a folder of keys is a grant of each.
            break
    return None


def steers_git(path: str) -> bool:
    """Git cannot work without reading a file so named, and runs whatever programs that names."""
    return bool(_GIT_SETTINGS.search(path))


def cannot_be_link(path: str) -> bool:
    """A link here would make unguarded files count as start-up files."""
    return bool(_ON_THE_WAY.search(path))


def plain_git_settings(old: str, new: str) -> bool:
    """Whether `new` only adds what `git init`, `remote add`, `worktree add` and the like write."""
    if _PLAIN_POINTER.fullmatch(new):
        return True
    return "\\" not in new and all(
        _PLAIN_SECTION.fullmatch(section) and (line == section or _PLAIN_SETTING.fullmatch(line))
        for section, line in _settings(new) - _settings(old)
    )


def _settings(text: str) -> set[tuple[str, str]]:
    section, found = "", set()
    for line in filter(None, map(str.strip, text.split("\n"))):
        section = line if line.startswith("[") else section
        found.add((section, line))
    return found
