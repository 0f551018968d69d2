"""Turn the phrases of a query's text into `where` conditions. Each kind of phrase has a module."""
