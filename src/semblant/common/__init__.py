"""Provide small utilities that do not depend on pictures or libraries."""
