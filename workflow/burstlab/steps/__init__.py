"""What batch jobs run. Scripts that wait in a queue name these modules, so the names stay."""
