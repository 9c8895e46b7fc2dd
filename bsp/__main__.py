from bsp.cli.main import main

main()
