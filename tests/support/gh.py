"""A stand-in for the `gh` program. The pull request's comments and the artifacts are files beside it."""

import json
import os
import shutil
import sys
from pathlib import Path

HERE = Path(__file__).parent
COMMENTS = HERE / "comments.json"
ISSUES = "http://localhost/api/repos/acme/choir/issues"

if os.environ.get("GH_TOKEN") != "the-jobs-token":
    sys.exit("gh: Resource not accessible by integration (HTTP 403)")

comments = json.loads(COMMENTS.read_text("utf-8"))
by_address = {f"{ISSUES}/comments/{comment['id']}": comment for comment in comments}
match sys.argv[1:]:
    case ["api", address, "--paginate", "--jq=.[]"] if address == f"{ISSUES}/7/comments":
        for comment in comments:
            print(json.dumps(comment))
    case ["api", address, "--method=POST", "--input=-"] if address == f"{ISSUES}/7/comments":
        comments.append({"id": len(comments) + 1, "user": {"login": "github-actions[bot]"}} | json.load(sys.stdin))
    case ["api", address, "--method=PATCH", "--input=-"]:
        by_address[address].update(json.load(sys.stdin))
    case ["run", "list", "--workflow=Sync", *_]:
        print(41)
    case ["run", "download", "41", name, folder]:
        shutil.copytree(HERE / "artifacts" / name.removeprefix("--name="), folder.removeprefix("--dir="))
    case other:
        sys.exit(f"The stand-in does not know: gh {other}")
COMMENTS.write_text(json.dumps(comments), "utf-8")
