from memorybot.cli.main import main

main(prog_name="memorybot")
