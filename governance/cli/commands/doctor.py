from governance.cli.common import DEFAULT_CONFIG, ConfigOption, EnvOption, Format, FormatOption, VerboseOption, finish


def doctor(
    config: ConfigOption = DEFAULT_CONFIG,
    env: EnvOption = None,
    output: FormatOption = Format.TEXT,
    verbose: VerboseOption = False,
) -> None:
    """Check the access that sync needs, and say how to mend it.

    Tries the credentials, APIs, permissions, policy tags and DataHub token that this config needs. Writes nothing.
    """
    from governance import api

    finish(lambda: api.doctor(config, env=env), output, verbose=verbose)
