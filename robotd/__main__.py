from robotd.cli import main

main()
