"""File access on local disks and object stores: locations, Parquet and CSV helpers, array files and digests."""
