from adkprof.cli import main

main()
