from burstlab.base.startup import without_gc
from burstlab.cli.supervisor import supervise


def main() -> None:
    supervise()
    with without_gc():  # Only now, so that the supervisor stays small.
        from burstlab.cli import main as commands

    commands.main()


if __name__ == "__main__":
    main()
