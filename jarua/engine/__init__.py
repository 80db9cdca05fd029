"""The table engines (DuckDB and Spark): their common interface, selection, sizing, jars and cluster deployment."""
