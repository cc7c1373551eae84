from anps.cli.main import main

main()
