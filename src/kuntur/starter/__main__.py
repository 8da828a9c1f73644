from kuntur.starter.template import main

main()
