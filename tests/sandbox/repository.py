"""A Git repository on disk."""

from tests.sandbox.api import run


class Repository:
    def __init__(self, folder):
        self.folder, self.url = folder, f"file://{folder}"
        run(["git", "init", "--quiet", "--initial-branch=main", folder])

    def commit(self):
        """Commit all that is in the folder, and return the revision."""
        git = ["git", "-C", self.folder, "-c", "user.name=sandbox", "-c", "user.email=sandbox@example.com"]
        run([*git, "add", "--all"])
        run([*git, "-c", "commit.gpgsign=false", "commit", "--quiet", "--allow-empty", "--message=change"])
        return run([*git, "rev-parse", "HEAD"]).stdout.strip()
