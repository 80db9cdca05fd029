"""Cross-table validation: referential integrity, dangling ids and conflicting labels."""
