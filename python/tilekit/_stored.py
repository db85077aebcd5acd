"""The version of what this package stores: pickles, and saved decoders."""

VERSION = 1


def check_version(version: object, what: str) -> None:
    if version != VERSION:
        raise ValueError(f"{what} was stored in version {version!r}, which needs a newer tilekit")
