from debategraph.cli import main

main()
