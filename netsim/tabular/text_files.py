"""What the readers of graphs, traces and tracks share: a size limit, and errors with a place."""

from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from netsim.errors import InputError, Key

MOST_BYTES = 50_000_000


@contextmanager
def reading(path: Path, key: Key) -> Iterator[None]:
    """Refuses a file that is too large, and gives the errors of its reader a file and a key."""
    try:
        if not path.is_file():
            raise ValueError("it is not a file")
        size = path.stat().st_size
        if size > MOST_BYTES:
            raise ValueError(f"it has {size / 1e6:,.0f} MB, and at most {MOST_BYTES / 1e6:g} fit")
        yield
    except InputError as error:
        raise InputError(error.message, error.key or key) from None
    except UnicodeError:
        raise InputError(f"{path} is not UTF-8 text; save it as such", key) from None
    except (OSError, ValueError, RecursionError) as error:
        raise InputError(f"cannot read {path}: {error}", key) from None
