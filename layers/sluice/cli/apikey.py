"""`sluice apikey`."""

from datetime import datetime
from typing import TYPE_CHECKING, Annotated

import typer
from typer import Argument

from sluice.cli.options import Config, Env, Json, duration, flag
from sluice.cli.output import counted, print_json, printable, say, warn
from sluice.cli.place import Place

if TYPE_CHECKING:
    from sluice.api.operations import Identity

app = typer.Typer(
    help="Issue, remove and list people's API keys.\n\nExample: sluice apikey add ann@example.com", no_args_is_help=True
)
Email = Annotated[str, Argument(metavar="EMAIL", show_default=False)]


@app.command()
def add(
    email: Email,
    expires: Annotated[str | None, flag(metavar="AGE", help="Such as 90d. [default: api.keyLifetime]")] = None,
    as_json: Json = False,
    config: Config = None,
    env: Env = None,
) -> None:
    """Issue a key, and end that person's other keys.

    \b
    Example: sluice apikey add ann@example.com --expires 90d
    """
    from sluice.api.operations import AddKey
    from sluice.store.keys import Issued

    place = Place(env, config)
    duration("--expires", expires)  # Refuses a bad one.
    lifetime = expires or (None if env else place.api_settings().key_lifetime)  # A deployment has its own default.
    issued = place.perform(AddKey(email, place.operator, lifetime), Issued)
    if as_json:
        print_json(issued)
    else:
        typer.echo(issued.key)
        say(f"This is the only time that the key of {issued.email} is shown. It {_expiry(issued.expires)}.")


@app.command()
def remove(email: Email, as_json: Json = False, config: Config = None, env: Env = None) -> None:
    """End a person's keys.

    \b
    Example: sluice apikey remove ann@example.com
    """
    from sluice.api.operations import Removed, RemoveKey

    place = Place(env, config)
    result = place.perform(RemoveKey(email, place.operator), Removed)
    if as_json:
        print_json(result)
    else:
        typer.echo(printable(f"Removed the key of {email}." if result.removed else f"{email} holds no key."))


@app.command("id")
def identify(
    email: Email,
    everything: Annotated[bool, flag("--all", help="List every document, in place of a sample.")] = False,
    as_json: Json = False,
    config: Config = None,
    env: Env = None,
) -> None:
    """Show a person's groups, and what they can see in each index.

    \b
    Example: sluice apikey id ann@example.com --all
    """
    from sluice.api.operations import Identify, Identity

    place = Place(env, config)
    person = place.perform(Identify(email), Identity)
    warn(person.notices)
    if everything:
        _print_everything(place, person, as_json=as_json)
    elif as_json:
        print_json(person)
    else:
        typer.echo(printable(f"{person.email}: " + (f"key {_expiry(person.key.expires)}" if person.key else "no key")))
        typer.echo(printable(f"groups: {', '.join(person.groups) or 'none'}"))
        for index, seen in person.indexes.items():
            typer.echo(f"{index}: {counted(seen.documents, 'document')}")
            for document in seen.sample:
                typer.echo(printable(f"  {document.title}  {document.url}"))


def _print_everything(place: Place, person: "Identity", *, as_json: bool) -> None:
    """A page at a time, so that memory stays flat. The JSON is still one value."""
    from msgspec.json import encode

    from sluice.api.documents import Reference
    from sluice.api.operations import ListVisible

    separator = b"\n"
    if as_json:
        typer.echo(encode(person)[:-1] + b',"documents":[', nl=False)
    for index in person.indexes:
        after = None
        while page := place.perform(ListVisible(person.email, index, after), list[Reference]):
            if as_json:
                typer.echo(separator + b",\n".join(map(encode, page)), nl=False)
            else:
                typer.echo("\n".join(f"{index}\t{printable(found.url)}\t{printable(found.title)}" for found in page))
            after, separator = page[-1].id, b",\n"
    if as_json:
        typer.echo(b"\n]}")


@app.command("list")
def list_holders(as_json: Json = False, config: Config = None, env: Env = None) -> None:
    """Show who holds a key.

    \b
    Example: sluice apikey list --env prod
    """
    from sluice.api.operations import ListKeys
    from sluice.store.keys import Holder

    holders = Place(env, config).perform(ListKeys(), list[Holder])
    if as_json:
        print_json({"keys": holders})
        return
    for holder in holders:
        state = "has expired" if holder.is_expired else _expiry(holder.expires)
        typer.echo(printable(f"{holder.email}: issued {holder.issued:%Y-%m-%d} by {holder.issued_by}, {state}"))
    if not holders:
        typer.echo("Nobody holds a key.")


@app.command()
def audit(
    email: Annotated[str | None, Argument(metavar="[EMAIL]", help="[default: everyone]", show_default=False)] = None,
    as_json: Json = False,
    config: Config = None,
    env: Env = None,
) -> None:
    """Show who issued and removed keys, and when.

    \b
    Example: sluice apikey audit ann@example.com
    """
    from sluice.api.operations import ReadAudit
    from sluice.store.keys import Event

    events = Place(env, config).perform(ReadAudit(email), list[Event])
    if as_json:
        print_json({"events": events})
        return
    for event in events:
        typer.echo(printable(f"{event.at:%Y-%m-%d %H:%M:%S} UTC  {event.action:7}  {event.email}  by {event.by}"))


def _expiry(expires: datetime | None) -> str:
    return f"expires on {expires:%Y-%m-%d at %H:%M} UTC" if expires else "does not expire"
