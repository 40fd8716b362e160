PEOPLE = {"id": "INT64", "email": "STRING", "joined_at": "TIMESTAMP"}


def places(outcome, code="untagged-pii"):
    return sorted(f"{each['table']}.{each['column']}" for each in outcome.findings(code))
