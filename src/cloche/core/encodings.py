"""The encoding of a text file that a user brought, as chardet sees it."""


def encoding_of(start: bytes) -> str | None:
    """None for binary data. A file that starts as ASCII is taken for UTF-8."""
    import chardet  # here, because it takes 0.1 s and 30 MiB that most commands never need

    found = chardet.detect(start, encoding_era=chardet.EncodingEra.MODERN_WEB, compat_names=False)["encoding"]
    return "utf-8" if found == "ascii" else found
