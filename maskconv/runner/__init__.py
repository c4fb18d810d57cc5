"""A bounded, ordered map over processes or machines. It knows nothing of masks."""
