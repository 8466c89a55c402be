import re
from typing import Annotated, ClassVar, Literal

from pydantic import AfterValidator, BeforeValidator

from sluice.model.base import Many
from sluice.sources.vendor_settings import ALL, VendorScan, is_atlassian_cloud


def _keys(names: list[str]) -> list[str]:
    keys = sorted({key.strip().upper() for name in names for key in name.split(",")})
    if keys != [ALL] and not (keys and all(re.fullmatch(r"\w+", key) for key in keys)):
        raise ValueError('must be "*" or a list of project keys, such as [ENG, HR]')
    return keys


class JiraScan(VendorScan):
    reach_settings: ClassVar[set[str]] = VendorScan.reach_settings | {"projects"}

    projects: Annotated[Many[str], AfterValidator(_keys)] = [ALL]
    api_version: Annotated[Literal["2", "3"], BeforeValidator(str)] | None = None
    attachments: bool = True

    @property
    def is_cloud(self) -> bool:
        return self.api_version == "3" or is_atlassian_cloud(self.base_url)
