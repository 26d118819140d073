"""Steps that the tests of routines share."""

from tests.support.owner import eventually


def write(owner, name, text):
    return owner.api.post("routines", name, text=text)


def fill_in(owner, name, **settings):
    return owner.api.post("routines", name, "settings", settings=settings)


def switch_on(owner, name, approve=False):
    return owner.api.post("routines", name, "on", approve=approve)


def run(owner, name, how="run"):
    """By hand. The job, once it has ended or waits."""
    return owner.job(owner.api.post("routines", name, how)["job"], "waiting_human")


def dry_run(owner, name):
    return run(owner, name, "dry-run")


def fired(owner, name, number=1):
    """The job of its run with this number, once it has ended or waits."""
    runs = eventually(lambda: owner.api.get("routines", name)["runs"][::-1][number - 1 :])
    return owner.job(runs[0]["job"], "waiting_human")


def approve_all(owner, job):
    """Its review in one yes. The job, once it has ended."""
    waiting = [each["change"] for each in job["changes"] if each["status"] == "proposed"]
    owner.api.post("approvals", changes=waiting)
    return owner.job(job["job"])


def statuses(job):
    return [each["status"] for each in job["changes"]]
