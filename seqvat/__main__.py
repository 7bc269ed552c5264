from seqvat.cli import main

main(prog_name="seqvat")
