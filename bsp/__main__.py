import gc
from typing import NoReturn

from bsp.errors import BspError, require_supported_system


def main() -> NoReturn:
    try:
        require_supported_system()
    except BspError as error:
        raise SystemExit(f"bsp: {error}") from None
    # A short run is mostly imports, which make many objects and no garbage.
    gc.set_threshold(1_000_000)
    from bsp.cli.main import main as run

    try:
        run()
    finally:
        gc.freeze()


if __name__ == "__main__":
    main()
