from cudafloor.cli.main import main

main(prog_name="cudafloor")
