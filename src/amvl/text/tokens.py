"""Token counts without a tokenizer, since we do not know which model will read the prompt."""

import string

_PLAIN = (string.ascii_letters + " ").encode()
_NOT_ASCII = bytes(range(128, 256))


def estimate(text: str) -> int:
    """Errs high for prose. The estimate for joined texts is at most the sum of theirs."""
    encoded = text.encode()
    unusual = encoded.translate(None, _PLAIN)
    symbols = len(unusual.translate(None, _NOT_ASCII))
    # In hundredths of a token: a letter or space, a byte of other scripts, a digit or symbol.
    cost = 27 * (len(encoded) - len(unusual)) + 50 * (len(unusual) - symbols) + 90 * symbols
    return -(-cost // 100)
