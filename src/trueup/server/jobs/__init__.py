"""The queues, the workers that take jobs from them, and their leases. Only this knows DBOS."""
