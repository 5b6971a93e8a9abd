from portero.cli.main import main

main()
