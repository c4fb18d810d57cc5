"""The probe that runs inside a trainer, and the diagnosis of what it saw."""
