"""The address of a model server, and the API key that may be sent to it."""

import os
from dataclasses import dataclass, field
from urllib.parse import urlsplit

from mpc_eval.support.errors import InputError

_OPENAI_VARIABLE = "OPENAI_API_KEY"
_OPENAI_HOST = "api.openai.com"


@dataclass(frozen=True)
class Endpoint:
    """The base address of an OpenAI-compatible server, and the key that the user gave for it."""

    url: str
    key: str | None = field(repr=False)
    is_openai: bool


def base_url(url: str) -> str:
    """Normalise a pasted address by removing the path of a request. A bare host and port gets ``/v1``."""
    advice = "give one such as http://localhost:8000/v1"
    try:
        parts = urlsplit(url.strip())
        usable = parts.scheme in ("http", "https") and parts.hostname and parts.port != 0
    except ValueError:
        usable = False
    # The address is not quoted in these messages, since it may hold a password.
    if not usable or not url.strip().isprintable():
        raise InputError(f"the server's address must start with http:// or https:// and a host: {advice}")
    if "api-version=" in parts.query:
        raise InputError(
            "for Azure, give the address https://RESOURCE.openai.azure.com/openai/v1, which needs no api-version, "
            "and use the name of the deployment as the model"
        )
    if "@" in parts.netloc or parts.query or parts.fragment:
        raise InputError(
            f"the server's address must not contain a password or a query: {advice}, and keep the key in an "
            "environment variable"
        )
    path = parts.path.rstrip("/").removesuffix("/completions").removesuffix("/chat")
    return f"{parts.scheme}://{parts.netloc.lower()}{path or '/v1'}"


def endpoint(url: str, key_variable: str | None = None) -> Endpoint:
    """Pair an address with its key.

    No variable is read unless it was named along with the address. The one exception is OpenAI's, which goes to
    OpenAI and nowhere else.
    """
    url = base_url(url)
    is_openai = url.startswith((f"https://{_OPENAI_HOST}/", f"https://{_OPENAI_HOST}:443/"))
    if key_variable is None and not is_openai:
        return Endpoint(url, None, is_openai)
    variable = key_variable or _OPENAI_VARIABLE
    if variable.upper() == _OPENAI_VARIABLE and not is_openai:
        raise InputError(
            f"{_OPENAI_VARIABLE} is only sent to https://{_OPENAI_HOST}. Put the key for {url} in a variable with "
            "a different name, and give that name"
        )
    key = os.environ.get(variable, "").strip()
    if not key:
        # What was given as a name may be the key itself.
        named = variable if variable.isidentifier() and variable.isupper() else "that was named"
        raise InputError(
            f"the environment variable {named} is not set. Export the key for {url}, and give the variable's "
            "name, not the key"
        )
    if not (key.isascii() and key.isprintable()):
        raise InputError(f"the key in {variable} has a line break or a character that is not ASCII")
    return Endpoint(url, key, is_openai)
