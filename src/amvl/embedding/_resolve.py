"""From a name, or a user's object, to an embedder. Nothing is loaded here."""

from importlib.util import find_spec
from numbers import Integral

from amvl.embedding._minilm import MiniLM
from amvl.embedding._multilingual import Multilingual
from amvl.embedding._openai import OpenAIEmbedder
from amvl.embedding._provider import Provider
from amvl.embedding._sentence_transformers import SentenceTransformerEmbedder
from amvl.embedding._static import Static
from amvl.embedding._types import Embedder
from amvl.errors import InvalidInput, MissingExtra

_CHOICES = (
    "Use 'default', 'fast', 'multilingual', 'openai:MODEL', 'sentence-transformers:MODEL', "
    "or an object with name, dim and embed(texts)."
)


def is_builtin(name: str) -> bool:
    """Whether `resolve` understands this name. Its extra may still be missing."""
    provider, _, model = name.partition(":")
    if provider in ("openai", "sentence-transformers"):
        return bool(model) and model == model.strip()
    return name in ("default", "fast", "multilingual")


def resolve(spec: str | Embedder) -> Embedder:
    """Return the built-in embedder of that name, or a user's own once it is checked."""
    if not isinstance(spec, str):
        if not isinstance(spec, Provider):  # Reading a provider's `dim` would call its model.
            _check(spec)
        return spec
    if not is_builtin(spec):
        raise InvalidInput(f"Unknown embedder {spec!r}. {_CHOICES}")
    if spec == "default":
        return MiniLM()
    if spec == "multilingual":
        return Multilingual()
    if spec == "fast":
        _require_extra(spec, "fast", "wordllama", "safetensors")
        return Static()
    if spec.startswith("openai:"):
        _require_extra(spec, "openai", "openai")
        return OpenAIEmbedder(spec)
    if not _installed("sentence_transformers"):
        raise MissingExtra(
            f"The {spec!r} embedder needs another package. Run: pip install sentence-transformers"
        )
    return SentenceTransformerEmbedder(spec)


def _require_extra(spec: str, extra: str, *modules: str) -> None:
    if not all(map(_installed, modules)):
        raise MissingExtra.of(f"The {spec!r} embedder", extra)


def _installed(module: str) -> bool:
    try:
        return find_spec(module) is not None
    except ValueError:  # Already imported, but with no spec: a stand-in or a lazy module.
        return True


def _check(embedder: object) -> None:
    if isinstance(embedder, type):
        raise InvalidInput(f"Pass an instance of {embedder.__name__} as embedder, not the class.")
    if not callable(getattr(embedder, "embed", None)):
        raise InvalidInput(f"{type(embedder).__name__} has no embed(texts) method. {_CHOICES}")
    name = getattr(embedder, "name", None)
    if not isinstance(name, str) or not name.strip():
        raise InvalidInput(f"An embedder's name must be non-empty text, not {name!r}.")
    dim = getattr(embedder, "dim", None)
    if isinstance(dim, bool) or not isinstance(dim, Integral) or int(dim) < 1:
        raise InvalidInput(f"An embedder's dim must be a positive integer, not {dim!r}.")
