"""How a source is reached: its credentials, retries and throttle."""

import os
import random
import re
from collections.abc import Callable, Iterator
from pathlib import Path
from typing import Annotated, Literal, Self

from pydantic import AfterValidator, Field, ValidationInfo, model_validator

from sluice.model.base import Many, Settings

Secrets = Callable[[str], str]  # From a secret's name to its value.
SECRET_KEYS = {"apiKey", "password", "token", "clientSecret", "certificate"}
SECRET_REFERENCE = re.compile(r"\$\{(\w+)\}")


def _secret_name(name: str) -> str:
    # The message leaves the value out, because it may be the secret itself.
    if not re.fullmatch(r"[A-Z_][A-Z0-9_]*", name):
        raise ValueError(
            "must be the name of an environment variable in capitals, such as WIKI_TOKEN; "
            "put the secret itself in that variable"
        )
    return name


def local_path(path: str | Path, info: ValidationInfo) -> Path:
    """Relative paths start at the folder of the configuration file."""
    folder: Path = (info.context or {}).get("folder", Path())
    if "\0" in str(path):
        raise ValueError("is not a valid path")
    return Path(os.path.abspath(folder / os.path.expanduser(path)))  # noqa: PTH100, PTH111 (they keep links and never raise)


def _existing_file(path: Path) -> Path:
    if not path.is_file():
        raise ValueError(f"there is no file at {path}")
    return path


def _proxy(url: str) -> str:
    if not re.fullmatch(r"https?://[^/\s]+/?", url):
        raise ValueError("must be a URL such as http://proxy.example.com:3128")
    if re.search(r"://[^:]*:(?!\$\{\w+\}@).*@", url):
        raise ValueError("must name its password, as in http://user:${PROXY_PASSWORD}@host:3128")
    return url


SecretName = Annotated[str, AfterValidator(_secret_name)]
LocalPath = Annotated[Path, AfterValidator(local_path)]


class ApiKey(Settings):
    api_key: SecretName


class Basic(Settings):
    username: str
    password: SecretName


class PrivateToken(Settings):
    token: SecretName


class EntraId(Settings):
    tenant_id: str = "organizations"
    client_id: str
    client_secret: SecretName | None = None
    certificate: SecretName | None = None  # With its private key, in PEM form.
    scope: str
    authority: str = Field("https://login.microsoftonline.com", pattern="^https://")

    @model_validator(mode="after")
    def _has_one_proof(self) -> Self:
        if bool(self.client_secret) == bool(self.certificate):
            raise ValueError("give either clientSecret or certificate")
        return self


Credentials = ApiKey | Basic | PrivateToken | EntraId


class RetryPolicy(Settings):
    initial_interval: float = Field(1000, ge=0)
    maximum_interval: float = Field(30_000, ge=0)
    maximum_attempts: int = Field(3, ge=1)
    multiplier: float = Field(2, ge=1)
    non_recoverable_errors: Many[str] = []

    def waits(self) -> Iterator[tuple[int, float]]:
        """For each attempt: how many are left after it, and the seconds to wait if it fails."""
        interval = self.initial_interval
        for left in reversed(range(self.maximum_attempts)):
            yield left, min(interval, self.maximum_interval) / 1000 * random.uniform(0.5, 1)
            interval *= self.multiplier


class Throttle(Settings):
    max: int = Field(1, ge=1)
    tokens_per_100ms: float = Field(1, ge=1e-6, alias="tokensPer100ms")
    throttling_delay: float = Field(50, ge=0)
    count_on_too_many_errors: float = Field(-10, le=0)


class Query(Settings):
    """How a source is asked."""

    retry_policy: RetryPolicy = Field(default_factory=RetryPolicy)
    throttle: Throttle | Literal[False] = Field(default_factory=Throttle)
    concurrency_limit: int = Field(8, ge=1, le=1000)
    timeout: float = Field(30_000, gt=0)
    max_bytes: int = Field(20 * 2**20, ge=1)
    ca_bundle: Annotated[LocalPath, AfterValidator(_existing_file)] | None = None
    proxy: Annotated[str, AfterValidator(_proxy)] | None = None
