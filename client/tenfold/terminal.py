"""Users' text on a terminal, where it must not act as an escape sequence."""


def printable(text: str) -> str:
    """The text with every control character but the newline spelled out."""
    return "".join(c if c.isprintable() or c == "\n" else ascii(c)[1:-1] for c in text)
