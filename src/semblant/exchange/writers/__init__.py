"""Writers of COCO, CSV and XMP."""
