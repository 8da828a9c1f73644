"""The web page, and the JSON routes that it is built on."""
