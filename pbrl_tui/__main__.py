from pbrl_tui.cli import main

main()
