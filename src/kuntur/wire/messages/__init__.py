"""The typed messages between daemons. They import no transport, so that cores can use them."""
