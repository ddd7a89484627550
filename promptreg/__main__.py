from promptreg.cli import main

main(prog_name="promptreg")
