from pycontext.cli import main

main()
