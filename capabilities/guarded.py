"""Keys and start-up files: what only a grant that names it can reach."""

import re
import sys

# On a Mac, most files that end in .key are Keynote's.
_KEY = r"[^/]*(?:server|client|priv|secret|master|tls|ssl)[^/]*\.key"
_KEYS = rf"""
    \.(?:ssh|gnupg|aws|azure|kube|docker|password-store|pki|mozilla|thunderbird)
    \.(?:netrc|pgpass|my\.cnf|npmrc|pypirc|git-credentials|vault-token|s3cfg|xauthority|authinfo)
    \.env(?:\.(?!(?:example|sample|template|dist)(?:/|\Z))[^/]*)? [^/]+\.env \.[^/]*[_-]history
    id_(?:rsa|dsa|ecdsa|ed25519)(?:[_-][^/.]*)? authorized_keys2? \.cargo/credentials[^/]*
    (?!(?:ca|cacert|cert|chain|fullchain)\.pem)[^/]+\.(?:pem|p12|pfx|ppk|jks|keystore|kdbx)
    {_KEY if sys.platform == "darwin" else "[^/]+[.]key"}
    \.config/(?:gcloud|gh|rclone|op|google-chrome|chromium|bravesoftware) \.local/share/keyrings
    library/(?:keychains|cookies) library/application\ssupport/(?:google/chrome|firefox)
"""
_START_UP = r"""
    \.(?:profile|login|logout|bashrc|bash_(?:profile|login|logout|aliases)|t?cshrc|kshrc|envrc)
    \.(?:zshrc|zshenv|zprofile|zlogin|zlogout|oh-my-zsh|bashrc\.d|pam_environment)
    \.(?:xinitrc|xprofile|xsession|xsessionrc|vimrc|emacs|emacs\.d|tmux\.conf|gitconfig|forward)
    \.config/(?:autostart|systemd|environment\.d|fish|git|nvim) \.local/(?:bin|share/systemd)
    library/launch(?:agents|daemons) \.git/(?:modules/.+/)?hooks/(?![^/]*\.sample\Z)[^/]+
    \.(?:husky|githooks)
"""
# Installed packages carry sample keys, which are public.
PACKAGES = ("node_modules", "site-packages")
_RULES = re.compile(
    rf"/(?:({'|'.join(PACKAGES)})|{'|'.join((_KEYS + _START_UP).split())})(?=/|\Z)",
    re.IGNORECASE | re.DOTALL,
)
_GIT = r"/\.git/(?:(?:modules|worktrees)/.+/)?"
_GIT_SETTINGS = re.compile(rf"(?is){_GIT}(?:config|config\.worktree|commondir)\Z")
_ON_THE_WAY = re.compile(
    rf"(?is)(?:/\.(?:git|config|local|local/share|cargo)|{_GIT}(?:hooks|modules(?:/[^/]+)?))\Z"
)
_PLAIN_GIT_LINE = re.compile(
    r"""(?ix)\s*(?: \[(?:core|user|extensions|(?:remote|branch)\ "[\w./-]+")\]
    | (?:repositoryformatversion|filemode|bare|logallrefupdates|ignorecase|precomposeunicode
        |symlinks|objectformat|name|email|url|fetch|remote|merge|rebase)\ =\ (?:(?!::)[^\\])* )?"""
)


def guard_of(path: str) -> str | None:
    """The key or start-up file that the absolute `path` is, or lies in."""
    found = _RULES.search(path)
    return path[: found.end()] if found and not found[1] else None


def reaches(root: str, path: str) -> bool:
    """Whether a grant of `root`, which holds `path`, names any guarded file that this needs."""
    return len(guard_of(path) or "") <= len(root)


def steers_git(path: str) -> bool:
    """Git cannot work without reading these, and runs whatever programs they name."""
    return bool(_GIT_SETTINGS.search(path))


def must_be_folder(path: str) -> bool:
    """A link or a file here would make unguarded files count as start-up files."""
    return bool(_ON_THE_WAY.search(path))


def plain_git_settings(old: str, new: str) -> bool:
    """Whether `new` only adds what `git init`, `remote add` and the like write."""
    return all(map(_PLAIN_GIT_LINE.fullmatch, set(new.split("\n")) - set(old.split("\n"))))
