"""The console: a web page and its server, which is a client of the daemon like any other."""
