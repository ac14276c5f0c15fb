"""Subject tables: cells as text, typed columns, the join and families."""
