"""The `where` language: its syntax tree, parser, fields and evaluator."""
