"""Readers and writers of external formats: data sets, catalogue tables, COCO, CSV and XMP."""
