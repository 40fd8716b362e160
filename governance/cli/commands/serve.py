from ipaddress import ip_address
from pathlib import Path
from typing import Annotated
from urllib.parse import urlsplit

import typer

from governance.cli import common


def serve(
    config: common.ConfigOption = common.DEFAULT_CONFIG,
    env: common.EnvOption = None,
    host: Annotated[str, typer.Option(metavar="ADDRESS", help="On Cloud Run, 0.0.0.0.")] = "127.0.0.1",
    port: Annotated[
        int, typer.Option("--port", envvar="PORT", min=0, max=65535, metavar="PORT", help="Where to listen.")
    ] = 8080,
    audience: Annotated[str | None, typer.Option(metavar="TEXT", help="The push token's audience.")] = None,
    service_account: Annotated[str | None, typer.Option(metavar="EMAIL", help="The account that pushes.")] = None,
    no_auth: Annotated[bool, typer.Option("--no-auth", help="Take pushes with no token. On loopback only.")] = False,
    certs_url: Annotated[str | None, typer.Option(metavar="URL", help="The signing keys, if not Google's.")] = None,
    journal_dir: Annotated[Path | None, typer.Option(metavar="DIR", help="Keep journals, in this folder.")] = None,
    output: common.FormatOption = common.Format.TEXT,
) -> None:
    """Re-apply a table's metadata as soon as it is rebuilt."""
    if no_auth and not _is_loopback(host):
        raise typer.BadParameter(f"--no-auth is for loopback only, and {host} is not.")
    if no_auth and (audience or service_account):
        raise typer.BadParameter("--no-auth cannot be given with --audience or --service-account.")
    if not no_auth and not (audience and service_account):
        raise typer.BadParameter("Give --audience and --service-account, so that pushes can be verified.")
    if certs_url and not certs_url.startswith("https://") and not _is_loopback(urlsplit(certs_url).hostname or ""):
        raise typer.BadParameter("--certs-url must be https, or on loopback.")

    from governance.bigquery.identity import GOOGLE_CERTS, PushIdentity
    from governance.serve import server

    accepts = None
    if audience and service_account:
        accepts = PushIdentity(audience, service_account, certs_url or GOOGLE_CERTS).accepts
    common.finish(lambda: server.serve(config, env, host, port, accepts, journal_dir), output)


def _is_loopback(host: str) -> bool:
    try:
        return host == "localhost" or ip_address(host).is_loopback
    except ValueError:
        return False
