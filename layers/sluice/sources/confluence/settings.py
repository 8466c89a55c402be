import re
from typing import Annotated, ClassVar, Literal, Self

from pydantic import AfterValidator, Field, model_validator

from sluice.model.base import Many
from sluice.sources.vendor_settings import ALL, VendorScan, is_atlassian_cloud


def _keys(keys: list[str]) -> list[str]:
    if not keys or (ALL in keys and len(keys) > 1):
        raise ValueError('must be "*" or a list of space keys, such as [ENG, HR]')
    for key in keys:
        if not re.fullmatch(r"\*|\w+|~.+", key):
            raise ValueError(f"{key!r} is not one space's key; write several as a list, such as [ENG, HR]")
    return keys


def _suffix(text: str) -> str:
    if not re.fullmatch(r"@?[\w.-]+", text):
        raise ValueError('must be a domain, such as "@example.com"')
    return "@" + text.removeprefix("@")


class ConfluenceScan(VendorScan):
    reach_settings: ClassVar[set[str]] = VendorScan.reach_settings | {"spaces", "admin_key", "email_suffix"}

    spaces: Annotated[Many[str], AfterValidator(_keys)] = Field(default_factory=lambda: [ALL])
    deployment: Literal["cloud", "dataCenter"] | None = None
    admin_key: bool = False
    email_suffix: Annotated[str, AfterValidator(_suffix)] | None = None

    @model_validator(mode="after")
    def _suits_deployment(self) -> Self:
        if self.admin_key and not self.is_cloud:
            raise ValueError("adminKey is for Cloud; for a Cloud site on your own domain, add `deployment: cloud`")
        if self.email_suffix and self.is_cloud:
            raise ValueError("emailSuffix is for Data Center, as Cloud has no user names; use membersFile")
        return self

    @property
    def is_cloud(self) -> bool:
        return self.deployment == "cloud" if self.deployment else is_atlassian_cloud(self.base_url)

    @property
    def root(self) -> str:
        return self.base_url.removesuffix("/wiki") + "/wiki" if self.is_cloud else self.base_url
