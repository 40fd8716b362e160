"""Small projects for the tests of `check` and `init`."""

from support.pipelines import TAG

DFE_SETTINGS = "defaultProject: acme\ndefaultDataset: dataform\n"
DFE_CALL = f"""\
const dfeAnalyticsDataform = require("dfe-analytics-dataform");
dfeAnalyticsDataform({{
  eventSourceName: "app",
  bqDatasetName: "events",
  expirationDays: false,
  hiddenPolicyTagLocation: "{TAG}",
  dataSchema: [{{
    entityTableName: "members",
    description: "People who borrow.",
    keys: [
      {{keyName: "email", description: "Where we write.", hidden: true}},
      {{keyName: "plan", description: "Free or paid."}},
      // more keys
    ],
  }}],
}});
"""
NEW_KEY_LINE = 13


def write_dfe_project(write, key="", config="", folder="."):
    write(f"{folder}/workflow_settings.yaml", DFE_SETTINGS)
    write(f"{folder}/definitions/analytics.js", DFE_CALL.replace("// more keys", key))
    if config is not None:
        write("governance.yaml", f"sources: [{{type: dfe-analytics, path: {folder}}}]\n{config}")


def places(outcome, code):
    return [(finding["file"], finding.get("line")) for finding in outcome.findings(code)]
