"""Keeps a report in one comment on the pull request.

`gh pr comment --edit-last` would overwrite another workflow's comment, since all workflows share an account.
"""

import json
import os
import subprocess
import sys
from hashlib import sha256
from pathlib import Path

AUTHOR = "github-actions[bot]"


def main() -> None:
    issues = f"{os.environ['GITHUB_API_URL']}/repos/{os.environ['GITHUB_REPOSITORY']}/issues"
    comments = f"{issues}/{os.environ['NUMBER']}/comments"
    # Each use of the Action has its own comment, or one that passed would overwrite one that failed.
    subject = sha256(os.environb[b"SUBJECT"]).hexdigest()[:16]
    marker = f"<!-- pipeline-governance-action:{subject} -->\n"
    report = Path(os.environ["REPORT"]).read_text("utf-8")
    request = json.dumps({"body": marker + report})

    earlier = find_comment(comments, marker)
    if earlier:
        gh_api(f"{issues}/comments/{earlier}", "--method=PATCH", "--input=-", request=request)
    else:
        gh_api(comments, "--method=POST", "--input=-", request=request)


def find_comment(comments: str, marker: str) -> int | None:
    for line in gh_api(comments, "--paginate", "--jq=.[]").splitlines():
        comment = json.loads(line)
        # Anyone can write the marker. A deleted account's comment has no user.
        author = comment["user"] and comment["user"]["login"]
        if author == AUTHOR and comment["body"].startswith(marker):
            return int(comment["id"])
    return None


def gh_api(*arguments: str, request: str = "") -> bytes:
    done = subprocess.run(["gh", "api", *arguments], input=request.encode(), stdout=subprocess.PIPE)
    if done.returncode:
        sys.exit("The comment could not be written. The job needs the permission `pull-requests: write`.")
    return done.stdout


if __name__ == "__main__":
    main()
