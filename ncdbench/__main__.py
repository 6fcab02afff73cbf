from ncdbench.cli import main

main()
