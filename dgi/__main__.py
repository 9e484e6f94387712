from dgi.cli import program

program()
