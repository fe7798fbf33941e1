"""One interface to `tokenizers` before and after 1.0.

Both are needed: installing sentence-transformers holds that package below 1.0.
"""

from collections.abc import Sequence
from pathlib import Path
from typing import Any


class Tokenizer:
    """Text to token ids, cut at `max_tokens` and never padded, whatever the file says.

    A "[SEP]" or "<s>" in the text is read as text, not as a control token.
    """

    def __init__(self, path: Path, *, max_tokens: int, add_special_tokens: bool) -> None:
        import tokenizers

        tokenizer: Any = tokenizers.Tokenizer.from_file(str(path))
        options = {"add_special_tokens": add_special_tokens}
        if hasattr(tokenizer, "compile"):
            tokenizer.padding = None
            tokenizer.truncation = tokenizers.Truncation(max_tokens)
            tokenizer = tokenizer.compile()
            options["encode_special_tokens"] = True
        else:
            tokenizer.no_padding()
            tokenizer.enable_truncation(max_tokens)
            tokenizer.encode_special_tokens = True
        self._tokenizer = tokenizer
        self._options = options

    def encode(self, texts: Sequence[str]) -> list[list[int]]:
        if len(texts) == 1:  # Not worth waking the library's threads.
            return [self._tokenizer.encode(texts[0], **self._options).ids]
        return [each.ids for each in self._tokenizer.encode_batch(list(texts), **self._options)]
