from governance.cli import common


def doctor(
    config: common.ConfigOption = common.DEFAULT_CONFIG,
    env: common.EnvOption = None,
    journal_dir: common.JournalOption = None,
    output: common.FormatOption = common.Format.TEXT,
    verbose: common.VerboseOption = False,
) -> None:
    """Check the access that sync needs, and say how to fix it.

    Tries the credentials, APIs, permissions, policy tags and DataHub token that this config needs. Writes nothing.
    """
    from governance import api

    common.finish(lambda: api.doctor(config, env=env, journal_dir=journal_dir), output, verbose=verbose)
