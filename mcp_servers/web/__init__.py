"""The web server: pages, search, Wikipedia, the weather, and any HTTP request."""
