from posetune.cli import main

main()
