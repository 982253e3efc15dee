"""`triggerer db`: the schema and the secret key."""

from triggerer.cli.command import DATABASE_SETTINGS, answer, json_option, main, runs_async
from triggerer.settings import Settings


@main.group()
def db() -> None:
    """Look after the database."""


@db.command()
@json_option
@runs_async(*DATABASE_SETTINGS, "grace_period")
async def migrate(settings: Settings, as_json: bool) -> None:
    """Bring the database to this version. `serve` does this too, when it starts.

    Nodes of an older version finish their running tasks, hand over, and exit.
    """
    from triggerer.store.database import open_database
    from triggerer.store.schema import VERSION

    async with open_database(settings, "always"):
        answer(as_json, {"version": VERSION}, f"the schema is at version {VERSION}")


@db.command("rotate-key")
@json_option
@runs_async(*DATABASE_SETTINGS, "secret_key", "lease")
async def rotate_key(settings: Settings, as_json: bool) -> None:
    """Encrypt everything with a new secret key, while the service runs.

    \b
    1. Restart every node with TRIGGERER_SECRET_KEY=NEW,OLD.
    2. Run this command with the same value.
    3. Restart every node with TRIGGERER_SECRET_KEY=NEW.
    """
    from triggerer.store.database import open_database
    from triggerer.store.keys import open_keyring, rotate

    async with open_database(settings) as database:
        count = await rotate(database, await open_keyring(database, settings), settings.lease)
    answer(as_json, {"rows": count}, f"rows encrypted again: {count:,}; the old key can go")
