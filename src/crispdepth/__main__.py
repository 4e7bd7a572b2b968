from crispdepth.cli.main import main

main()
