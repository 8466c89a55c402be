import re
from typing import Annotated, ClassVar
from urllib.parse import unquote

from ada_url import URL
from pydantic import AfterValidator, Field

from sluice.model.base import Many
from sluice.sources.vendor_settings import ALL, BaseUrl, VendorScan


def _site(url: str) -> str:
    if not (re.fullmatch(r"https?://[^/@\s]+(/[^?#]*)?", url, re.I) and URL.can_parse(url)):
        raise ValueError("must be an address such as https://contoso.sharepoint.com/sites/hr, without a query")
    return URL(url).href.rstrip("/")


def _all_or_site(url: str) -> str:
    return url if url == ALL else _site(url)


def _graph(url: str) -> str:
    if ".sharepoint." in URL(url).hostname:
        raise ValueError("is Microsoft Graph's address; leave it out, and name your site under `sites`")
    return url


def site_key(url: str) -> str:
    """How group files and `membersFile` name a site."""
    return unquote(url.partition("://")[2]).rstrip("/").lower()


SiteUrl = Annotated[str, AfterValidator(_site)]


class SharePointScan(VendorScan):
    reach_settings: ClassVar[set[str]] = VendorScan.reach_settings | {"sites", "exclude_sites", "one_drive", "hosts"}

    base_url: Annotated[BaseUrl, AfterValidator(_graph)] = Field("https://graph.microsoft.com/v1.0", alias="baseurl")
    sites: Many[Annotated[str, AfterValidator(_all_or_site)]] = Field(min_length=1)
    exclude_sites: Many[SiteUrl] = []
    one_drive: bool = False
    hosts: Many[SiteUrl] = []

    @property
    def named_sites(self) -> list[str]:
        return [site for site in self.sites if site != ALL]

    @property
    def token_origins(self) -> set[str]:
        return {URL(url).origin for url in (*self.hosts, *self.named_sites)}

    def is_excluded(self, url: str) -> bool:
        return any(f"{site_key(url)}/".startswith(f"{site_key(excluded)}/") for excluded in self.exclude_sites)
