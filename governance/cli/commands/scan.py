import sys
from contextlib import redirect_stdout
from dataclasses import replace
from enum import StrEnum
from pathlib import Path
from typing import Annotated

import typer

from governance.cli import common
from governance.printable import many_lines


class _Confidence(StrEnum):
    LOW = "low"
    MEDIUM = "medium"
    HIGH = "high"


class _Classifier(StrEnum):
    CONTEXT = "context"
    FRAGMENTS = "fragments"
    BOTH = "both"


def scan(
    projects: Annotated[list[str], typer.Argument(metavar="PROJECT...", help="Google Cloud project ids.")],
    config: common.ConfigOption = common.DEFAULT_CONFIG,
    env: common.EnvOption = None,
    state: common.StateOption = None,
    include: Annotated[
        list[str] | None,
        typer.Option(
            metavar="GLOB", help="Scan only this dataset, dataset.table or project.dataset.table. Repeatable."
        ),
    ] = None,
    exclude: Annotated[list[str] | None, typer.Option(metavar="GLOB", help="Leave this out. Repeatable.")] = None,
    min_confidence: Annotated[
        _Confidence | None, typer.Option(case_sensitive=False, help="The least to report. Default: medium.")
    ] = None,
    classifier: Annotated[
        _Classifier | None,
        typer.Option(case_sensitive=False, help="Judge names in context (the default), by 20 fragments, or both."),
    ] = None,
    baseline: Annotated[
        Path | None, typer.Option(metavar="FILE", help="Fail only on findings not in this file.")
    ] = None,
    update_baseline: Annotated[
        bool, typer.Option("--update-baseline", help="Accept the present findings into the baseline.")
    ] = False,
    suggest: Annotated[
        bool, typer.Option("--suggest", help="Print the governance.yaml rules that would protect the findings.")
    ] = False,
    sample: Annotated[
        bool, typer.Option("--sample", help="Also check values, by billed queries that return only counts.")
    ] = False,
    information_schema: Annotated[
        bool,
        typer.Option("--information-schema", help="Read in bulk however few tables there are, and say if that fails."),
    ] = False,
    billing_project: Annotated[
        str | None, typer.Option(metavar="PROJECT", help="Where queries run. Default: the first project scanned.")
    ] = None,
    max_bytes_billed: Annotated[
        int | None, typer.Option(min=1, metavar="BYTES", help="The cap for all queries together. Default: 10 GiB.")
    ] = None,
    output: common.FormatOption = common.Format.TEXT,
    verbose: common.VerboseOption = False,
) -> None:
    """Find unprotected columns that look like personal data."""
    from governance import api

    stdout = sys.stdout
    rules_alone = suggest and output is common.Format.TEXT

    def work() -> api.Report:
        report = api.scan(
            projects,
            config=config,
            env=env,
            state=state,
            include=include,
            exclude=exclude,
            min_confidence=min_confidence,
            classifier=classifier,
            baseline=baseline,
            update_baseline=update_baseline,
            suggest=suggest,
            sample=sample,
            information_schema=information_schema,
            billing_project=billing_project,
            max_bytes_billed=max_bytes_billed,
        )
        if not rules_alone:
            return report
        stdout.buffer.write(many_lines(report.body or "").encode())
        stdout.flush()
        return replace(report, body=None)

    # So that `--suggest > rules.yaml` holds nothing but YAML.
    with redirect_stdout(sys.stderr if rules_alone else stdout):
        common.finish(work, output, verbose=verbose)
