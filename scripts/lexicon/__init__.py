"""Derive the shipped word tables from the lists in this directory."""
