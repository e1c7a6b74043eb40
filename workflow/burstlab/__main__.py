from burstlab.cli.main import main

main()
