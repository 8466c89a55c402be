"""Which rights the app lacks."""

from ada_url import URL

from sluice.fetch.together import together
from sluice.model.settings import SourceConfig
from sluice.sources.sharepoint.client import GROUPS, USERS, Client, members_path, rest_url, unless_closed
from sluice.sources.sharepoint.directory import NO_GROUPS, hidden_members, rest_refusal, why_no_rest
from sluice.sources.sharepoint.settings import site_key
from sluice.sources.sharepoint.shapes import Group, Member, Site, SiteMember, User, outermost
from sluice.sources.vendor_api import Rejected

SITES_TRIED = 10  # Any one may be locked.
_NO_SITES = "the app sees no site, so nothing is indexed; grant it Sites.FullControl.All of Microsoft Graph"
_NO_CONTROL = (
    "the app lacks Sites.FullControl.All of Microsoft Graph{}. Without it SharePoint shows only some permissions, "
    "so nothing is indexed"
)
_NO_USERS = "the app may not read accounts, so nobody can be given access; grant User.Read.All"


class Rights:
    def __init__(self, client: Client, config: SourceConfig) -> None:
        self._client = client
        self._config = config

    async def of_sites(self, sites: list[Site] | None, named: list[str]) -> list[str]:
        """Without full control, a restricted file looks as if it had its folder's permissions."""
        if not sites:
            return [_NO_SITES]
        # Sites.Selected is granted site by site. With `*`, the grant is the tenant's, and one site proves it.
        keys = set(map(site_key, named))
        own = outermost([site for site in sites if site.key in keys])
        proofs = await together(map(self._client.has_full_control, own))
        lacks = [_NO_CONTROL.format(f" for {site.web_url}") for site, has in zip(own, proofs, strict=True) if not has]
        others = outermost([site for site in sites if site.key not in keys])
        for site in others[:SITES_TRIED]:
            if await self._client.has_full_control(site):
                return lacks
        return [_NO_CONTROL.format("")] if others else lacks

    async def of_accounts(self) -> list[str]:
        """User.ReadBasic.All lists them too, but not whether they are enabled."""
        page = await unless_closed(self._client.page(User, USERS))
        return [] if page and any(user.account_enabled is not None for user in page.value) else [_NO_USERS]

    async def of_groups(self) -> list[str]:
        if (groups := await unless_closed(self._client.every(Group, GROUPS))) is None:
            return [NO_GROUPS]
        hidden = [group for group in groups if group.visibility == "HiddenMembership"]
        if hidden and await unless_closed(self._client.page(Member, members_path(hidden[0].id))) is None:
            return [hidden_members(group.display_name or group.id) for group in hidden]
        return []

    async def of_site_groups(self, sites: list[Site]) -> list[str]:
        one_a_host = {URL(site.web_url).origin: site for site in reversed(sites)}.values()
        lacks = [why_no_rest(self._config, site) or await self._refusal(site) for site in one_a_host]
        return sorted({lack for lack in lacks if lack})

    async def _refusal(self, site: Site) -> str | None:
        try:
            await self._client.rest_page(SiteMember, rest_url(site, "sitegroups"))
        except Rejected:
            return rest_refusal(site)
        return None
