#!/bin/sh
# Compile the two examples again with the real tools, into dbt/manifest.json and dataform/graph.json,
# and then the projects in tests/deployments.
# Run it with this project's environment active. It needs Node.js, and the package registries for the install.
# The tools then run in a temporary folder, with no credentials, and can reach nothing but the local sandbox.
set -eu

examples=$(cd "$(dirname "$0")" && pwd)
work=$(mktemp -d)
trap 'rm -rf "$work"' EXIT
cp -R "$examples/dbt" "$examples/dataform" "$work"

python -m venv "$work/tools"
env -u PYTHONPATH "$work/tools/bin/pip" install --quiet --disable-pip-version-check --only-binary :all: \
  'dbt-core>=1.11,<1.12' 'dbt-bigquery>=1.11,<1.12'
(cd "$work/dataform" && npm install --silent --no-audit --no-fund --ignore-scripts @dataform/cli@3)

export PYTHONPATH="$examples/../tests/loopback" NO_GCE_CHECK=true DATAHUB_TELEMETRY_ENABLED=false DO_NOT_TRACK=1

cat > "$work/dbt/profiles.yml" <<'END'
allotments:
  target: sandbox
  outputs:
    sandbox:
      type: bigquery
      method: oauth-secrets
      token: unused
      project: acme
      dataset: allotments
      location: europe-west2
      api_endpoint: "{{ env_var('BIGQUERY_EMULATOR_HOST') }}"
END

# Compiling needs no network, so Node is given none.
cat > "$work/offline.js" <<'END'
require("net").Socket.prototype.connect = () => { throw new Error("No network is allowed here"); };
END
(cd "$work/dataform" && NODE_OPTIONS="--require $work/offline.js" node_modules/.bin/dataform compile --json > graph.json)

python - "$work" "$examples" <<'END'
import json, os, subprocess, sys
from pathlib import Path
from governance.sandbox import Sandbox

work, examples = map(Path, sys.argv[1:])
with Sandbox() as sandbox:
    command = [work / "tools/bin/dbt", "compile", "--quiet", "--no-version-check", "--no-send-anonymous-usage-stats"]
    subprocess.run(command, cwd=work / "dbt", env=os.environ | sandbox.env, check=True)

# Leave out dbt's own macros, which are most of the file, and whatever names this machine or this run.
VARYING = {"root_path", "project_id", "user_id", "invocation_id"}
VARYING |= {"created_at", "generated_at", "invocation_started_at", "run_started_at"}
manifest = json.loads(
    (work / "dbt/target/manifest.json").read_text(),
    object_hook=lambda found: {key: value for key, value in found.items() if key not in VARYING},
)
manifest |= {"macros": {}, "docs": {}, "nodes": dict(sorted(manifest["nodes"].items()))}
graph = json.loads((work / "dataform/graph.json").read_text())
for name, content in (("dbt/manifest.json", manifest), ("dataform/graph.json", graph)):
    (examples / name).write_text(json.dumps(content, indent=1) + "\n")
    print(f"Wrote examples/{name}")
END

python "$examples/../tests/deployments/regenerate.py" "$work/tools/bin/dbt" "$work/dataform/node_modules"
