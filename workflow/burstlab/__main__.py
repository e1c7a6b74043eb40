from burstlab.cli.supervisor import supervise


def main() -> None:
    supervise()
    from burstlab.cli import main as commands  # Only now, so that the supervisor stays small.

    commands.main()


if __name__ == "__main__":
    main()
