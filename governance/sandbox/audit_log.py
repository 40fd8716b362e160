"""A finished job's entry in Cloud Audit Logs, as a Pub/Sub subscription pushes it."""

import json
from base64 import b64encode

from governance.sandbox.job import Job
from governance.sandbox.protocol import Json

_CONFIGS = {"query": "queryConfig", "copy": "tableCopyConfig", "extract": "extractConfig", "load": "loadConfig"}
_TYPES = {"query": "QUERY", "copy": "COPY", "extract": "EXPORT", "load": "IMPORT"}
_SAME_IN_THE_LOG = ("query", "createDisposition", "writeDisposition", "operationType", "destinationUris")


def job_push(job: Job) -> Json:
    data = b64encode(json.dumps(_entry(job)).encode()).decode()
    subscription = f"projects/{job.project}/subscriptions/governance"
    return {"message": {"data": data, "messageId": job.id}, "subscription": subscription}


def _entry(job: Job) -> Json:
    name = f"projects/{job.project}/jobs/{job.id}"
    status: Json = {"jobState": "DONE"}
    if job.failure:
        status["errorResult"] = {"message": job.failure.message}
    logged = {
        "jobName": name,
        "jobConfig": {"type": _TYPES[job.kind], _CONFIGS[job.kind]: _config(job)},
        "jobStatus": status,
        "jobStats": {"parentJobName": f"projects/{job.project}/jobs/{job.parent}"} if job.parent else {},
    }
    return {
        "logName": f"projects/{job.project}/logs/cloudaudit.googleapis.com%2Fdata_access",
        "resource": {"type": "bigquery_project", "labels": {"project_id": job.project, "location": job.region}},
        "protoPayload": {
            "serviceName": "bigquery.googleapis.com",
            "methodName": "google.cloud.bigquery.v2.JobService.InsertJob",
            "resourceName": name,
            "authenticationInfo": {"principalEmail": job.user},
            "metadata": {
                "@type": "type.googleapis.com/google.cloud.audit.BigQueryAuditMetadata",
                "jobChange": {"after": "DONE", "job": logged},
            },
        },
    }


def _config(job: Job) -> Json:
    settings = job.describe()["configuration"][job.kind]
    config = {key: settings[key] for key in _SAME_IN_THE_LOG if key in settings}
    config |= {key: _table_name(settings[key]) for key in ("sourceTable", "destinationTable") if key in settings}
    if "sourceTables" in settings:
        config["sourceTables"] = [_table_name(table) for table in settings["sourceTables"]]
    if job.statement_type:
        config["statementType"] = job.statement_type
    return config


def _table_name(reference: Json) -> str:
    return "projects/{projectId}/datasets/{datasetId}/tables/{tableId}".format(**reference)
